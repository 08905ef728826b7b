//! Whether the new snapshot could have shown a finding that it lacks.

use crate::fabric::Fabric;
use crate::health::coverage::{Check, Ledger};
use crate::model::finding::{Finding, PortName};
use crate::model::rules;
use crate::model::subnet::{End, Tally};

/// Packets a second. Management datagrams alone stay below this.
const BUSY: f64 = 1000.0;

/// The most packets a second that these ends or the finding's host ports received, if known.
fn load(fabric: &Fabric, finding: &Finding, ends: &[End]) -> Option<f64> {
    const PACKETS: &str = "port_rcv_packets";
    let limits = &fabric.settings.limits;
    let nodes = finding.nodes.iter().filter_map(|name| fabric.node(name));
    let ports = nodes.flat_map(|node| node.ports.iter().map(move |port| (node, port)));
    let of_hosts = ports.filter_map(|(node, port)| {
        finding.ports.iter().find(|named| named.name == node.port_name(port).name)?;
        let window = node.port_window(port, limits)?;
        Some((window.rise(|port| port.counter(PACKETS)?.get())?, window.span))
    });
    let swept = ends.iter().filter_map(|&end| {
        let window = fabric.wiring.window(end, limits)?;
        // The 32-bit counter stops at its maximum.
        let packets = |tally: &Tally| tally.get(PACKETS).filter(|n| *n != u64::from(u32::MAX));
        Some((window.rise(packets)?, window.span))
    });
    let rates = of_hosts.chain(swept).map(|(rise, span)| rise.count as f64 / span.as_secs_f64());
    rates.reduce(f64::max)
}

pub fn could_show(finding: &Finding, before: &Fabric, after: &Fabric, ledger: &Ledger) -> bool {
    let (limits, id) = (&after.settings.limits, finding.id);
    let on_all = |check| {
        !finding.nodes.is_empty() && finding.nodes.iter().all(|node| ledger.has(check, node))
    };
    let ends: Vec<End> = before
        .wiring
        .peers
        .keys()
        .copied()
        .filter(|&end| finding.ports.contains(&before.port_name(end)))
        .collect();
    // A port's place on its switch outlasts the replacement of an adapter.
    let now = |end: End| {
        if before.wiring.is_switch(end.guid) {
            Some(end)
        } else {
            after.wiring.peers.get(before.wiring.peers.get(&end)?).copied()
        }
    };
    let is_linked = |end: End| {
        now(end).is_some_and(|end| {
            after.wiring.peers.contains_key(&end)
                && !after.wiring.lost.iter().any(|link| link.ends.contains(&end))
        })
    };
    let whole = after.wiring.current.iter().any(|subnet| {
        !subnet.partial && (subnet.sweep.is_some() || before.wiring.sweeps().next().is_none())
    });
    let is_state = [
        rules::PORT_DOWN.id,
        rules::PORT_RATE.id,
        rules::PORT_INIT.id,
        rules::PORT_MISSING.id,
        rules::PCIE_LINK.id,
        rules::PORTS_UNREADABLE.id,
    ]
    .contains(&id);
    let judged_there = |port: &PortName| {
        after.nodes.iter().filter(|node| finding.nodes.contains(node.name)).all(|node| {
            !port.name.starts_with(&format!("{} ", node.name))
                || node.judged_ports().any(|own| node.port_name(own).name == port.name)
        })
    };
    // CRC errors need packets, so a link that was busy and now rests proves nothing.
    let has_gone_idle = || {
        let later: Vec<_> = ends.iter().filter_map(|&end| now(end)).collect();
        let loads = load(before, finding, &ends).zip(load(after, finding, &later));
        loads.is_some_and(|(old, new)| old > BUSY && new < old / 100.0)
    };
    match id.split('-').next().unwrap_or_default() {
        _ if id == rules::CRC_ERRORS.id && has_gone_idle() => false,
        _ if is_state => {
            on_all(Check::Ports)
                && finding.ports.iter().all(judged_there)
                && (id != rules::PORT_MISSING.id
                    || finding
                        .nodes
                        .iter()
                        .all(|node| after.node(node).is_some_and(|node| node.expected.ports_known)))
                || !ends.is_empty() && ends.iter().all(|&end| is_linked(end))
        }
        "probe" => {
            on_all(Check::Probes)
                || finding.nodes.is_empty()
                    && !finding.touches.is_empty()
                    && finding.touches.iter().all(|node| ledger.has(Check::Probes, node))
        }
        "ib" if id.starts_with("ib-phy") || id == rules::ICRC_ERRORS.id => on_all(Check::Phy),
        "ib" => {
            let was_swept = |end: &End| {
                before.wiring.swept(*end).is_some_and(|port| port.counters.get().is_some())
                    || !before.snapshot.listings.is_empty()
            };
            let is_watched = |end: End| {
                now(end).is_some_and(|end| {
                    after.wiring.window(end, limits).is_some()
                        || after
                            .owner(end)
                            .is_some_and(|(node, _)| ledger.has(Check::Counters, node.name))
                })
            };
            if ends.iter().any(was_swept) {
                ends.iter().all(|&end| is_watched(end))
            } else {
                on_all(Check::Counters) && finding.ports.iter().all(judged_there)
            }
        }
        "nvlink" if id.ends_with("errors") => on_all(Check::NvlinkErrors),
        "nvlink" if [rules::NVLINK_DOWN.id, rules::NVLINK_SPEED.id].contains(&id) => {
            on_all(Check::NvlinkLinks)
        }
        "nvlink" | "gpu" => {
            on_all(Check::Nvlink)
                && finding.nodes.iter().all(|node| {
                    after.node(node).is_some_and(|node| {
                        node.last_seen_gpus().iter().all(|gpu| gpu.fabric.was_asked())
                            && (id != rules::GPU_MISSING.id || node.expected.gpus.is_some())
                    })
                })
        }
        "imex" => {
            on_all(Check::Imex) || finding.touches.iter().any(|node| ledger.has(Check::Imex, node))
        }
        "node" => {
            finding.nodes.iter().all(|node| after.node(node).is_some_and(|node| node.gap.is_none()))
        }
        "subnet" | "cable" => {
            // What has been unplugged is not mended.
            let switches = finding.ports.iter().filter_map(|port| port.guid);
            let links = |fabric: &Fabric, node| fabric.tree.hosts.get(node).map_or(0, Vec::len);
            whole
                && switches
                    .filter(|&guid| before.wiring.is_switch(guid) && id != rules::SWITCH_GONE.id)
                    .all(|guid| after.wiring.is_present(guid))
                && finding.nodes.iter().all(|node| links(after, node) >= links(before, node).max(1))
        }
        _ => false,
    }
}
