//! What did not answer a sweep is unknown, and never healthy.

use std::collections::BTreeMap;

use super::hosts_under;
use crate::fabric::Fabric;
use crate::health::Verdict;
use crate::model::finding::{Finding, Severity};
use crate::model::rules;
use crate::model::subnet::{DeadEnd, End};
use crate::model::text::{join, plural};

const NAMED: usize = 3;

pub fn judge(fabric: &Fabric, verdict: &mut Verdict) {
    let (mut causes, mut unrouted) = (BTreeMap::<_, Vec<End>>::new(), 0);
    // A listing has no counters, and only its dead ends are news.
    let ports = fabric.wiring.current.iter().flat_map(|subnet| {
        subnet.swept_ports().filter(|(_, port)| subnet.sweep.is_some() || port.dead_end.is_some())
    });
    for (end, port) in ports {
        let cause = match (&port.dead_end, port.state.failure(), port.counters.failure()) {
            (Some(DeadEnd::Unreadable(why)), ..) => ("what lies beyond", why.as_str()),
            (_, Some(why), _) => ("the state of", why),
            (.., Some(why)) => ("the counters of", why),
            _ => {
                unrouted +=
                    usize::from(end.port > 0 && port.may_have_link() && !port.counters.was_asked());
                continue;
            }
        };
        causes.entry(cause).or_default().push(end);
    }
    if unrouted > 0 {
        verdict.ledger.skipped(
            format!("the counters of {} that no LID reaches", plural(unrouted, "port")),
            None,
        );
    }
    for ((what, why), ends) in causes {
        let ports: Vec<_> = ends.iter().map(|&end| fabric.port_name(end)).collect();
        let more = if ports.len() > NAMED { ", ..." } else { "" };
        let text = format!(
            "cannot read {what} {} ({why}): {}{more}",
            plural(ports.len(), "port"),
            join(ports.iter().take(NAMED), ", ")
        );
        let finding = Finding::new(&rules::SILENT, Severity::Unknown, text)
            .on(ends.iter().filter_map(|&end| fabric.host_of(end)));
        let finding =
            ports.iter().fold(finding, |finding, port| finding.saw(port, why, "an answer"));
        let touches = ends.iter().flat_map(|end| {
            match fabric.wiring.peers.get(end).and_then(|&far| fabric.host_of(far)) {
                Some(host) => [host].into(),
                None if end.port == 0 => hosts_under(fabric, end.guid),
                None => Default::default(),
            }
        });
        verdict.add(Finding { ports, touches: touches.cloned().collect(), ..finding });
    }
}
