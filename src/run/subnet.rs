//! The steps of a sweep: links and counters, then any tables and registers that are wanted.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::{Run, Step, Sweeps};
use crate::collect::details::{Detail, Entries};
use crate::collect::sweeper::Sweeper;
use crate::fabric::planes::Planes;
use crate::fabric::routes::Network;
use crate::fabric::routes::network::RouteDefect;
use crate::fabric::routes::paths::{Ending, Route};
use crate::fabric::routes::walk::BadEntry;
use crate::model::ids::Guid;
use crate::model::limits::Limits;
use crate::model::routes::Routes;
use crate::model::snapshot::{Gap, Snapshot};
use crate::model::subnet::{End, Subnet};
use crate::rules::routes::Checked;

/// How often entries that look wrong are read again before they are given up as unsettled.
const REREADINGS: usize = 3;

/// Reads more of the subnets that a sweeper has swept.
pub struct Reader<'a> {
    pub sweeper: &'a dyn Sweeper,
    pub limits: &'a Limits,
    pub progress: &'a dyn Fn(Step),
    pub sleep: &'a dyn Fn(Duration),
}

impl Run<'_> {
    pub(super) fn sweep(&mut self, with_routes: bool) {
        let (Sweeps::IfPossible(sweeper) | Sweeps::Always(sweeper)) = self.context.sweeps else {
            return;
        };
        self.say("sweeping the subnet".into());
        let results = sweeper.sweep(&self.context.settings.limits);
        if let Some(time) = results.iter().flatten().filter_map(Subnet::time).max() {
            self.keep_sweeps_before(time);
        }
        for result in results {
            match (result, self.context.sweeps) {
                (Ok(mut subnet), _) => {
                    let extras =
                        self.with_reader(sweeper, |it| it.extras(&mut subnet, with_routes));
                    self.snapshot.subnets.push(subnet);
                    if let Err(error) = extras {
                        self.fail_sweep(error.to_string());
                    }
                }
                (Err(reason), Sweeps::IfPossible(_)) => {
                    self.snapshot.not_swept = Some(reason.to_string())
                }
                (Err(reason), _) => self.fail_sweep(reason.to_string()),
            }
        }
    }

    /// If the clock was set back past this run's last sweep, the lower totals of that one would look
    /// like a reset. Where nodes were read too, their uptimes date the sweeps.
    fn keep_sweeps_before(&mut self, time: Timestamp) {
        let last = self.last_sweep.replace((time, Instant::now()));
        let Some((stamp, ended)) = last.filter(|(stamp, _)| time < *stamp) else { return };
        if self.snapshot.readings.iter().any(|reading| reading.boot.is_some()) {
            return;
        }
        let step = stamp.duration_since(time).unsigned_abs() + ended.elapsed();
        let sweeps = self.snapshot.subnets.iter_mut().filter_map(|subnet| subnet.sweep.as_mut());
        let live = sweeps.filter(|sweep| sweep.way.is_some()).map(|sweep| &mut sweep.time);
        for time in live.chain(&mut self.snapshot.provenance.live_since) {
            *time = time.checked_sub(step).unwrap_or(*time);
        }
    }

    fn fail_sweep(&mut self, reason: String) {
        let time = Some(self.context.cluster.now());
        self.snapshot.gaps.push(Gap { host_limit: None, node: None, file: None, time, reason });
    }

    pub(super) fn with_reader<T>(
        &self,
        sweeper: &dyn Sweeper,
        work: impl FnOnce(&Reader) -> T,
    ) -> T {
        let context = self.context;
        work(&Reader {
            sweeper,
            limits: &context.settings.limits,
            progress: context.progress,
            sleep: &|duration| context.cluster.sleep(duration),
        })
    }
}

/// The sweeps of this run that no later one from the same port has replaced.
fn live(snapshot: &mut Snapshot) -> impl Iterator<Item = &mut Subnet> {
    let by_port = snapshot
        .subnets
        .iter_mut()
        .filter_map(|subnet| Some((subnet.sweep.as_ref()?.way.as_ref()?.origin, subnet)));
    let mut newest = BTreeMap::new();
    for (origin, subnet) in by_port {
        newest.insert(origin, subnet);
    }
    newest.into_values()
}

fn has_planes(subnet: &Subnet) -> bool {
    !Planes::new(std::slice::from_ref(subnet)).is_empty()
}

fn has_unread_registers(subnet: &Subnet, end: &End) -> bool {
    let port = subnet.device(end.guid).and_then(|device| device.port(end.port));
    port.is_some_and(|port| port.phy.was_not_asked())
}

/// What a finding about these entries would rest on.
fn suspects<'e>(bad: impl Iterator<Item = &'e BadEntry>) -> Entries {
    let mut entries = Entries::default();
    for entry in bad {
        entries.lids.insert(entry.lid);
        entries.dead_ports.extend((entry.defect == RouteDefect::DeadPort).then_some(entry.exit));
    }
    entries
}

/// One LID's entry in every table.
fn column(subnet: &Subnet, lid: u16) -> Vec<u8> {
    subnet.routes.iter().flat_map(|routes| &routes.tables).map(|table| table.exit(lid)).collect()
}

fn routes_between(subnet: &Subnet, pairs: &[[End; 2]]) -> Vec<Route> {
    let network = Network::new(subnet);
    let ways = pairs.iter().flat_map(|&[a, b]| [network.route(a, b), network.route(b, a)]);
    ways.flatten().collect()
}

fn switch_of(subnet: &Subnet, adapter: End) -> Option<Guid> {
    let link = subnet.links.iter().find(|link| link.ends.contains(&adapter))?;
    link.ends.iter().find(|end| **end != adapter).map(|end| end.guid)
}

impl Reader<'_> {
    fn show_registers(&self, done: usize, all: usize) {
        if done.is_multiple_of(64) {
            let text = format!("reading registers: {done} of {all} ports");
            (self.progress)(Step { text, rounds: None });
        }
    }

    fn read(&self, subnet: &mut Subnet, detail: Detail) -> io::Result<()> {
        let result = self
            .sweeper
            .read_detail(subnet, detail, self.limits, &|done, all| self.show_registers(done, all));
        result.map_err(|error| {
            let what = if matches!(detail, Detail::Registers(_)) {
                "registers"
            } else {
                "forwarding tables"
            };
            io::Error::other(format!("cannot read the {what}: {error}"))
        })
    }

    fn extras(&self, subnet: &mut Subnet, with_routes: bool) -> io::Result<()> {
        let extras = self.sweeper.extras();
        if extras.routes && with_routes {
            self.tables(subnet)?;
        }
        if extras.registers {
            self.read(subnet, Detail::Registers(None))?;
        }
        Ok(())
    }

    fn tables(&self, subnet: &mut Subnet) -> io::Result<()> {
        if has_planes(subnet) {
            subnet.routes = Some(Routes::default());
            return Ok(());
        }
        (self.progress)(Step { text: "reading the forwarding tables".into(), rounds: None });
        self.read(subnet, Detail::Tables)?;
        self.confirm(subnet, |subnet| {
            let checked = Checked::new(&Network::new(subnet), self.limits);
            Ok(Entries { lids: checked.suspect_lids(), ..suspects(checked.walked.bad.iter()) })
        })
    }

    /// Tables that are read while the manager rewrites them show faults that never were. So a LID
    /// that looks wrong is reported only once two readings of its entries agree.
    fn confirm(
        &self,
        subnet: &mut Subnet,
        find_suspects: impl Fn(&mut Subnet) -> io::Result<Entries>,
    ) -> io::Result<()> {
        let mut confirmed = BTreeMap::new();
        for round in 0..=REREADINGS {
            let mut entries = find_suspects(subnet)?;
            entries.lids.retain(|lid| confirmed.get(lid) != Some(&column(subnet, *lid)));
            if entries.lids.is_empty() || round == REREADINGS {
                if let Some(routes) = &mut subnet.routes {
                    routes.unsettled.extend(&entries.lids);
                }
                break;
            }
            confirmed.extend(entries.lids.iter().map(|lid| (*lid, column(subnet, *lid))));
            (self.progress)(Step { text: "reading suspect routes again".into(), rounds: None });
            (self.sleep)(Duration::from_secs_f64(self.limits.route_recheck_s));
            // Until they are read again, the suspects must not be reported.
            let result = self.read(subnet, Detail::Entries(&entries));
            if result.is_err() {
                if let Some(routes) = &mut subnet.routes {
                    routes.unsettled.extend(&entries.lids);
                }
                return result;
            }
        }
        Ok(())
    }

    /// Reads only the entries on the routes between these adapters, both ways.
    pub fn routes_between(&self, snapshot: &mut Snapshot, pairs: &[[End; 2]]) -> io::Result<()> {
        for subnet in live(snapshot).filter(|it| it.routes.is_none() && !has_planes(it)) {
            self.confirm(subnet, |subnet| {
                let routes = self.follow(subnet, pairs)?;
                let lost = routes.iter().filter_map(|route| match &route.ending {
                    Ending::Lost(entry) => Some(entry),
                    _ => None,
                });
                let passed = routes
                    .iter()
                    .flat_map(|route| &route.exits)
                    .chain(lost.clone().map(|it| &it.exit));
                Ok(Entries {
                    switches: Some(passed.map(|end| end.guid).collect()),
                    ..suspects(lost)
                })
            })?;
        }
        Ok(())
    }

    /// Hop by hop, since each entry says which switch to ask next.
    fn follow(&self, subnet: &mut Subnet, pairs: &[[End; 2]]) -> io::Result<Vec<Route>> {
        let mut asked = BTreeSet::new();
        loop {
            let routes = routes_between(subnet, pairs);
            let mut wanted = BTreeMap::<_, BTreeSet<_>>::new();
            for route in &routes {
                let switch = match &route.ending {
                    Ending::Unknown(switch) => Some(*switch),
                    // The adapter's own switch shows whether the tables are in use at all.
                    Ending::Lost(entry) => switch_of(subnet, entry.destination),
                    Ending::Delivered => None,
                };
                if let Some(switch) = switch.filter(|switch| asked.insert((*switch, route.lid))) {
                    wanted.entry(switch).or_default().insert(route.lid);
                }
            }
            if wanted.is_empty() {
                return Ok(routes);
            }
            for (switch, lids) in wanted {
                let entries =
                    Entries { lids, switches: Some([switch].into()), ..Entries::default() };
                self.read(subnet, Detail::Entries(&entries))?;
            }
        }
    }

    /// Of those of these ports whose registers have not been read.
    pub fn registers_of(&self, snapshot: &mut Snapshot, ports: &BTreeSet<End>) -> io::Result<()> {
        for subnet in live(snapshot) {
            let unread = BTreeSet::from_iter(
                ports.iter().filter(|end| has_unread_registers(subnet, end)).copied(),
            );
            if !unread.is_empty() {
                self.read(subnet, Detail::Registers(Some(&unread)))?;
            }
        }
        Ok(())
    }
}
