//! `ibstat`. It holds each port's state and rate, and no counters.

use crate::model::ids::{Guid, NodeName};
use crate::model::port::{Adapter, LinkLayer, PhysicalState, Port, Rate, State};
use crate::model::snapshot::{Reading, Source};
use crate::model::text::{Flaw, key};
use crate::model::value::Value::{self, Read};

fn adapter_name(line: &str) -> Option<&str> {
    line.trim().strip_prefix("CA '")?.strip_suffix('\'')
}

pub fn recognises(text: &str) -> bool {
    text.lines().any(|line| adapter_name(line).is_some())
}

pub fn read(text: &str, node: NodeName) -> Result<Reading, Flaw> {
    let (mut adapters, mut declared) = (Vec::<Adapter>::new(), 0);
    for line in text.lines().map(str::trim) {
        let failed = line.contains("ibpanic:").then(|| line.split('\'').nth(1)).flatten();
        if let Some(name) = adapter_name(line).or(failed) {
            let ports = failed.map_or(Read(Vec::new()), |_| {
                Value::Unreadable(format!(
                    "ibstat failed: {}",
                    line.rsplit(": ").next().unwrap_or_default()
                ))
            });
            adapters.retain(|adapter| adapter.name != name);
            adapters.push(Adapter {
                name: name.into(),
                management: name.starts_with("smi"),
                software: name.starts_with("rxe"),
                ports,
                ..Adapter::default()
            });
            continue;
        }
        let (Some(adapter), Some((name, value))) = (adapters.last_mut(), line.split_once(':'))
        else {
            continue;
        };
        let (name, value, Read(ports)) =
            (key(name), Read(value.trim().to_owned()), &mut adapter.ports)
        else {
            continue;
        };
        // Another tool's output can follow, with keys of the same names, so the first value stands.
        let is_whole = declared > 0 && ports.len() >= declared;
        match (name.as_str(), ports.last_mut()) {
            ("catype", None) => adapter.model = value,
            ("firmwareversion", None) => adapter.firmware = value,
            ("nodeguid", None) => adapter.node_guid = value.parse_with(|text| text.parse().ok()),
            ("numberofports", None) => {
                declared = value.get().and_then(|count| count.parse().ok()).unwrap_or(0)
            }
            ("state", Some(port)) => port.state.fill(value.parse_with(State::from_word)),
            ("physicalstate", Some(port)) => {
                port.physical_state.fill(value.parse_with(PhysicalState::from_word))
            }
            ("rate", Some(port)) => port.rate.fill(value.parse_with(rate)),
            ("baselid", Some(port)) => port.lid.fill(value.parse_with(|text| text.parse().ok())),
            ("smlid", Some(port)) => port.sm_lid.fill(value.parse_with(|text| text.parse().ok())),
            // The subnet prefix is not given, so the GID has the default one.
            ("portguid", Some(port)) => port.gids.fill(value.parse_with(|text| {
                Some(vec![(0xfe80 << 112 | u128::from(text.parse::<Guid>().ok()?.0)).into()])
            })),
            ("linklayer", Some(port)) => port.link_layer.fill(value.map(|layer| match &*layer {
                "Ethernet" => LinkLayer::Ethernet,
                _ => LinkLayer::InfiniBand,
            })),
            _ if is_whole => {}
            _ => ports.extend(
                name.strip_prefix("port")
                    .and_then(|number| number.parse().ok())
                    .map(|number| Port { number, ..Port::default() }),
            ),
        }
    }
    let last = adapters.last().and_then(|adapter| adapter.ports.get());
    if last.is_some_and(|ports| {
        ports.len() < declared.max(1) || ports.iter().any(|port| port.gids.get().is_none())
    }) {
        return Err(Flaw::new(text.lines().count(), "ibstat's output is cut off"));
    }
    Ok(Reading { adapters: Read(adapters), ..Reading::new(node, Source::Ibstat) })
}

/// "200", or "40 (FDR10)".
fn rate(text: &str) -> Option<Rate> {
    let gbps = text.split(' ').next()?.parse().ok().filter(|gbps| (0.0..1e6).contains(gbps))?;
    Some(Rate { gbps, lanes: 0, speed: String::new() })
}
