//! Records how much of the subnet the sweeps and listings cover.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::fabric::Fabric;
use crate::model::check::Check;
use crate::model::subject::Subject;
use crate::model::subnet::{End, Listing, Subnet, Sweep};
use crate::rules::Found;
use crate::rules::coverage::{Coverage, Extent, Skip, Swept, When};

pub fn cover(fabric: &Fabric, found: &mut Found) {
    let coverage = &mut found.coverage;
    let why = fabric.snapshot.not_swept.clone();
    if fabric.wiring.sweeps().next().is_some() {
        if let Some(why) = why {
            coverage.skip_everywhere(Skip::AnotherSubnet { why });
        }
        count_swept(fabric, coverage);
    } else {
        coverage.skip_everywhere(Skip::NoSweep {
            has_listings: fabric.snapshot.listings.iter().any(Listing::has_counters),
            why,
        });
        let links = fabric.wiring.links().len();
        coverage.extents.extend((links > 0).then_some(Extent::ListedRates { links }));
    }
    for listing in &fabric.snapshot.listings {
        let tool = listing.tool.clone();
        if !listing.left_out.is_empty() {
            coverage.skip_everywhere(Skip::LeftOut {
                tool: tool.clone(),
                counters: listing.left_out.clone(),
            });
        }
        let ports = listing.ports_checked;
        coverage.extents.extend((ports > 0).then_some(Extent::ListedCounters { tool, ports }));
    }
    for subnet in &fabric.wiring.current {
        match (subnet.partial, &subnet.sweep) {
            (true, None) => coverage.skip_everywhere(Skip::HalfListed),
            // What did not answer may be just the device that was at fault.
            (true, Some(_)) => {}
            (false, _) if subnet.shows_one_plane => coverage.skip_everywhere(Skip::OnePlane),
            (false, _) => cover_devices(fabric, subnet, coverage),
        }
    }
    cover_hosts(fabric, coverage);
}

fn checks_of(subnet: &Subnet) -> impl Iterator<Item = Check> {
    [Check::Wiring].into_iter().chain(subnet.sweep.as_ref().map(|_| Check::Sweep))
}

fn cover_devices(fabric: &Fabric, subnet: &Subnet, coverage: &mut Coverage) {
    let switches = subnet.devices.iter().filter(|device| fabric.wiring.is_switch(device.guid));
    for subject in switches.map(|device| Subject::Switch(device.guid)).chain([Subject::Run]) {
        for check in checks_of(subnet) {
            coverage.ran(check, subject.clone(), subnet.time());
        }
    }
}

/// A host is covered when whole readings hold each of its links, and each of its compute ports.
fn cover_hosts(fabric: &Fabric, coverage: &mut Coverage) {
    let mut ends = HashMap::<_, Vec<Option<End>>>::default();
    for end in fabric.wiring.peers.keys().filter(|end| fabric.owner(**end).is_none()) {
        if let Some(host) = fabric.host_of(*end).filter(|_| fabric.wiring.is_present(end.guid)) {
            ends.entry(host).or_default().push(Some(*end));
        }
    }
    for node in &fabric.nodes {
        ends.entry(node.name)
            .or_default()
            .extend(node.judged_ports().map(|port| fabric.wiring.near_end(port)));
    }
    for (host, ends) in ends {
        for check in [Check::Wiring, Check::Sweep] {
            let when = When::of_all(
                ends.iter().map(|end| when_at_its_switch(fabric, coverage, check, (*end)?)),
            );
            coverage.ran_if(check, host, when);
        }
    }
}

fn when_at_its_switch(
    fabric: &Fabric,
    coverage: &Coverage,
    check: Check,
    end: End,
) -> Option<When> {
    let far = fabric.wiring.peers.get(&end).filter(|_| fabric.wiring.is_present(end.guid))?;
    coverage.when(check, &Subject::Switch(far.guid))
}

fn count_swept(fabric: &Fabric, coverage: &mut Coverage) {
    let mut swept = Swept::default();
    let may_have_window = fabric.wiring.subnets.len() > 1;
    let mut with_blanks = 0;
    let mut unasked = BTreeMap::<Option<&String>, usize>::new();
    for subnet in fabric.wiring.sweeps() {
        let Some(Sweep { tool, set_aside, .. }) = &subnet.sweep else { continue };
        for file in set_aside {
            coverage.skip_everywhere(Skip::FileSetAside(file.clone()));
        }
        for (end, port) in
            subnet.swept_ports().filter(|(end, it)| !end.is_whole_switch() && it.may_have_link())
        {
            swept.ports += 1;
            if let Some(tally) = port.counters.get() {
                with_blanks += usize::from(tally.has_blanks());
                swept.counter_totals += 1;
                swept.counters += usize::from(may_have_window && fabric.end(end).was_swept_twice());
            } else if !port.counters.was_asked()
                && port.dead_end.is_none()
                && port.state.get().is_some()
            {
                *unasked.entry(tool.as_ref()).or_default() += 1;
            }
        }
    }
    if swept.counters < swept.counter_totals {
        coverage.skip_everywhere(Skip::SweptWithoutWindow {
            ports: swept.counter_totals - swept.counters,
        });
    }
    if with_blanks > 0 {
        coverage.skip_everywhere(Skip::BlankCounters { ports: with_blanks });
    }
    for (tool, ports) in unasked {
        coverage.skip_everywhere(match tool {
            Some(tool) => Skip::CountersNotInFile { tool: tool.clone(), ports },
            None => Skip::Unrouted { ports },
        });
    }
    coverage.extents.push(Extent::Swept(swept));
}
