//! Rules about a node's ports: present, up, at their rate, and on a sound PCIe link.

use super::coverage::Check;
use super::{Cable, Verdict, answering};
use crate::fabric::{Fabric, Node};
use crate::model::finding::{Finding, Severity};
use crate::model::port::State;
use crate::model::rules;
use crate::model::text::{join, plural};
use crate::model::value::Value;

pub fn judge(fabric: &Fabric, verdict: &mut Verdict) {
    for node in answering(fabric) {
        if !readable(node, verdict) {
            continue;
        }
        inventory(node, verdict);
        for port in &node.ports {
            let cable = Cable { fabric, node, port };
            if port.judged {
                let findings = [state(cable), rate(cable), pcie(cable)];
                verdict.findings.extend(findings.into_iter().flatten());
            } else {
                verdict.findings.extend(idle(cable));
            }
        }
        let others = node.ports.iter().filter(|port| !port.judged).map(|port| port.label());
        match join(others, ", ") {
            others if others.is_empty() => {}
            others => verdict.skipped(format!("non-compute or unused ports ({others})"), node.name),
        }
        if node.judged_ports().next().is_some() {
            verdict.ran(Check::Ports, node.name);
        } else if node.ports.is_empty() && node.expected.ports == 0 {
            verdict.skipped("ports (no RDMA adapter found)", node.name);
        }
    }
}

/// Reports whatever keeps the node's list of ports from being known.
pub fn readable(node: &Node, verdict: &mut Verdict) -> bool {
    let unreadable = |what: &str, reason: &str| {
        Finding::new(
            &rules::PORTS_UNREADABLE,
            Severity::Unknown,
            format!("cannot list {what}: {reason}"),
        )
        .on([node.name])
        .saw(node.name, reason, "a readable folder")
    };
    let findings: Vec<_> = match node.adapters {
        Value::Read(adapters) => {
            let broken = adapters.iter().filter(|adapter| !adapter.management);
            broken
                .filter_map(|a| {
                    Some(unreadable(&format!("the ports of {}", a.name), a.ports.failure()?))
                })
                .collect()
        }
        Value::Unreadable(reason) => vec![unreadable("the adapters", reason)],
        Value::NotRead | Value::Unsupported => {
            verdict.skipped("ports and their counters (not supplied)", node.name);
            Vec::new()
        }
    };
    for finding in findings {
        // Two families of rules ask.
        if !verdict.findings.contains(&finding) {
            verdict.add(finding);
        }
    }
    node.adapters.get().is_some()
}

fn inventory(node: &Node, verdict: &mut Verdict) {
    let (expected, found) = (&node.expected, node.judged_ports().count());
    if !expected.ports_known && !node.ports.is_empty() {
        verdict.skipped("the number and rate of ports (no settings or like nodes)", node.name);
    }
    if found >= expected.ports {
        return;
    }
    let names = expected.missing.iter().map(|slot| format!("{} port {}", slot.place, slot.port));
    let text = match join(names, ", ") {
        _ if node.ports.is_empty() => {
            format!("no RDMA adapter, expected {}", plural(expected.ports, "port"))
        }
        names if names.is_empty() => {
            format!("{found} of {}", plural(expected.ports, "compute port"))
        }
        names => format!("no adapter for {names}"),
    };
    let finding = Finding::new(&rules::PORT_MISSING, Severity::Critical, text).on([node.name]);
    verdict.add(finding.saw(node.name, plural(found, "compute port"), expected.ports));
}

fn state(cable: Cable) -> Option<Finding> {
    let port = cable.port.port;
    let finding = match port.state.get() {
        Some(State::Active) => return None,
        None => cable.host_finding(
            &rules::PORTS_UNREADABLE,
            Severity::Unknown,
            format!("state {}", port.state),
        ),
        // The same words for every port, since one absent subnet manager is one fault.
        Some(State::Init | State::Armed) if !port.is_ethernet() => {
            let text =
                format!("link up but in {}: no subnet manager has made it Active", port.state);
            let finding =
                Finding::new(&rules::PORT_INIT, Severity::Critical, text).on([cable.node.name]);
            Finding { ports: cable.ends().into_iter().take(1).collect(), ..finding }
        }
        Some(_) => cable.finding(
            &rules::PORT_DOWN,
            Severity::Critical,
            format!("link is {}", port.condition()),
        ),
    };
    Some(finding.saw(cable.subject(), port.condition(), "Active, LinkUp"))
}

fn rate(cable: Cable) -> Option<Finding> {
    let Cable { node, port, .. } = cable;
    if !port.port.has_link() || port.adapter.software {
        return None;
    }
    let rate = &port.port.rate;
    let Some(gbps) = port.gbps() else {
        let severity = if port.expected_gbps.is_some() || rate.failure().is_some() {
            Severity::Unknown
        } else {
            Severity::Info
        };
        let finding =
            cable.host_finding(&rules::PORTS_UNREADABLE, severity, format!("rate {rate}"));
        return Some(finding.saw(cable.subject(), rate, "a rate"));
    };
    // On a lone node a slower port may be its storage port, so that is only pointed out.
    let fastest = node.judged_ports().filter_map(|other| other.gbps()).fold(gbps, f64::max);
    let (expected, severity, whose) = match port.expected_gbps {
        Some(expected) => (expected, Severity::Critical, "expected"),
        None => (fastest, Severity::Info, "its siblings run at"),
    };
    (gbps < expected).then(|| {
        cable
            .finding(
                &rules::PORT_RATE,
                severity,
                format!("link at {rate}, {whose} {expected} Gb/s"),
            )
            .saw(cable.subject(), rate, format!("{expected} Gb/s"))
    })
}

/// A slot may be slower than its adapter by design, so speed is judged only against like nodes.
fn pcie(cable: Cable) -> Option<Finding> {
    let adapter = cable.port.adapter;
    let link = adapter.pcie.get()?;
    let wider = adapter.pcie_capable.get().filter(|capable| capable.lanes > link.lanes).copied();
    let expected = cable.port.expected_pcie.or(wider)?;
    let needed = cable.port.port.rate.get()?.data_gbps();
    (link.payload_gbps() < expected.payload_gbps().min(needed)).then(|| {
        let text =
            format!("PCIe at {link} carries about {:.0} of {needed:.0} Gb/s", link.payload_gbps());
        cable.host_finding(&rules::PCIE_LINK, Severity::Warning, text).saw(
            cable.subject(),
            link,
            expected,
        )
    })
}

fn idle(cable: Cable) -> Option<Finding> {
    let port = cable.port.port;
    let listed =
        cable.fabric.settings.expect_for(cable.node.name).is_some_and(|e| e.ports.is_some());
    (!listed && !port.is_ethernet() && !port.has_link()).then(|| {
        cable
            .host_finding(
                &rules::PORT_IDLE,
                Severity::Info,
                format!("{}, taken to be unused", port.condition()),
            )
            .saw(cable.subject(), port.condition(), "no link")
    })
}
