//! nvidia-smi's text: `-q`, `nvlink -s`, `nvlink -e`, `topo -m` and a CSV query, whole or in
//! excerpts, alone or one after another. Indentation is often lost, so none is relied on.

use std::collections::BTreeMap;

use super::nvidia_smi::{Fields, add_lost, gpu, indexes, lost};
use crate::model::gpu::{Gpu, Gpus, Links};
use crate::model::ids::NodeName;
use crate::model::snapshot::{Reading, Source};
use crate::model::text::{Flaw, key};
use crate::model::value::{Count, Value};

/// nvidia-smi's words for each link counter, and ours.
const COUNTERS: [(&str, &str); 17] = [
    ("replayerrors", "replay"),
    ("recoveryerrors", "recovery"),
    ("crcerrors", "crc"),
    ("malformedpacketerrors", "malformed_packet_errors"),
    ("bufferoverrunerrors", "buffer_overrun_errors"),
    ("rxerrors", "rcv_errors"),
    ("rxremoteerrors", "rcv_remote_errors"),
    ("rxgeneralerrors", "rcv_general_errors"),
    ("locallinkintegrityerrors", "local_link_integrity_errors"),
    ("txdiscards", "xmit_discards"),
    ("linkrecoverysuccessfulevents", "link_recovery_successful_events"),
    ("linkrecoveryfailedevents", "link_recovery_failed_events"),
    ("totallinkrecoveryevents", "link_recovery_events"),
    ("effectiveerrors", "effective_errors"),
    ("effectiveber", "effective_ber"),
    ("symbolerrors", "symbol_errors"),
    ("symbolber", "symbol_ber"),
];

/// `GPU 0: NVIDIA GB200 (UUID: GPU-d1b9)`.
fn link_header(line: &str) -> Option<Gpu> {
    let (index, rest) = line.strip_prefix("GPU ")?.split_once(": ")?;
    let (name, uuid) = rest.split_once(" (UUID: ")?;
    let uuid = Value::Read(uuid.trim_end_matches(')').to_owned());
    Some(Gpu {
        index: index.parse().ok()?,
        name: Value::Read(name.to_owned()),
        uuid,
        ..Gpu::default()
    })
}

fn is_csv_header(line: &str) -> bool {
    line.split([',', ';']).any(|cell| ["fabricstate", "fabricclusteruuid"].contains(&&*key(cell)))
        && !line.contains("--")
        && line.contains([',', ';'])
}

/// A row of `topo -m`: its GPU, and the links to each other GPU that it has any to.
fn topo_row(line: &str) -> Option<(u32, Vec<u8>)> {
    let mut words = line.split_whitespace();
    let index = words.next()?.strip_prefix("GPU")?.parse().ok()?;
    let counts = words.clone().filter_map(|word| word.strip_prefix("NV")?.parse().ok());
    words.any(|word| word == "X").then(|| (index, counts.collect()))
}

/// Through a switch, a GPU has all its links to every other. With bridges, some have none by design.
fn topo(text: &str) -> Vec<Gpu> {
    let rows: Vec<_> = text.lines().filter_map(topo_row).collect();
    let is_switched = rows.iter().any(|(_, counts)| counts.len() > 1);
    let gpu = |(index, counts): &(u32, Vec<u8>)| {
        let count = counts.iter().max().copied().or(is_switched.then_some(0))?;
        let state = vec![Count::from(Links::ACTIVE); count.into()].into();
        let links = Value::Read(Links { state, ..Links::default() });
        Some(Gpu { index: *index, links, ..Gpu::default() })
    };
    rows.iter().filter_map(gpu).collect()
}

pub fn recognises(text: &str) -> bool {
    let is_sign = |line: &str| {
        ["Fabric", "==============NVSMI LOG=============="].contains(&line)
            || link_header(line).is_some()
            || is_csv_header(line)
            || topo_row(line).is_some_and(|(_, counts)| !counts.is_empty())
    };
    text.lines().map(str::trim).any(is_sign)
        || lost(text).next().is_some() && !super::nvidia_smi::recognises(text)
}

pub fn read(text: &str, node: NodeName) -> Result<Reading, Flaw> {
    let lines = || text.lines().map(str::trim);
    let mut gpus = Gpus::default();
    for devices in [query(text)?, csv(text)?, links(text)?] {
        gpus.absorb(Gpus { devices, ..Gpus::default() });
    }
    if gpus.devices.is_empty() {
        gpus.devices = topo(text);
    }
    add_lost(&mut gpus, text);
    let driver = lines().find_map(|line| line.strip_prefix("Driver Version")?.split_once(':'));
    gpus.driver =
        driver.map_or(Value::NotRead, |(_, version)| Value::Read(version.trim().to_owned()));
    match gpus.devices.is_empty() {
        true => Err(Flaw::new(
            text.lines().count(),
            "nvidia-smi's output holds no fabric state and no link",
        )),
        false => Ok(Reading { gpus: Value::Read(gpus), ..Reading::new(node, Source::NvidiaSmi) }),
    }
}

/// `-q`. A GPU starts at its own heading, or in an excerpt at a second Fabric.
fn query(text: &str) -> Result<Vec<Gpu>, Flaw> {
    let (mut found, mut section, mut attached) = (Vec::<Fields>::new(), String::new(), 0);
    for line in text.lines().map(str::trim) {
        let pair = line
            .split_once(" :")
            .or(line.split_once(": "))
            .map(|(name, value)| (key(name), value.trim().to_owned()));
        let address = line
            .strip_prefix("GPU ")
            .filter(|rest| rest.len() == 16 && rest.matches(':').count() == 2);
        if line.contains("NVSMI LOG") {
            found.clear();
        } else if address.is_some()
            || line == "Fabric"
                && found.last().is_none_or(|fields| fields.contains_key("fabric/state"))
        {
            found.push(
                address.map(|address| ("id".to_owned(), address.to_owned())).into_iter().collect(),
            );
        }
        match (pair, found.last_mut()) {
            (Some((name, count)), _) if name == "attachedgpus" => {
                attached = count.parse().unwrap_or(0)
            }
            (Some((name, value)), Some(fields)) => {
                let is_own = ["productname", "productarchitecture", "gpuuuid", "gpurecoveryaction"]
                    .contains(&&*name);
                fields
                    .entry(if is_own { name } else { format!("{section}/{name}") })
                    .or_insert(value);
            }
            (None, _) if line == "Health" && section == "fabric" => {
                section = "fabric/health".into()
            }
            (None, _) if !line.is_empty() => section = key(line),
            _ => {}
        }
    }
    found
        .retain(|fields| fields.contains_key("fabric/state") || fields.contains_key("productname"));
    let unfinished = found
        .iter()
        .any(|fields| fields.contains_key("fabric/state") && !fields.contains_key("fabric/status"));
    // With `-i`, one GPU is listed to its last section, and the count is still the node's.
    let is_chosen =
        found.len() == 1 && text.lines().any(|line| line.trim().starts_with("Processes"));
    if found.len() + lost(text).count() < attached && !is_chosen || unfinished {
        return Err(Flaw::new(text.lines().count(), "the output of nvidia-smi -q is cut off"));
    }
    Ok(indexes(text).zip(&found).map(|(index, fields)| gpu(index, fields)).collect())
}

/// `--query-gpu=...,fabric.state,... --format=csv`.
fn csv(text: &str) -> Result<Vec<Gpu>, Flaw> {
    let mut lines =
        (1..).zip(text.lines().map(str::trim)).skip_while(|(_, line)| !is_csv_header(line));
    let Some((_, header)) = lines.next() else { return Ok(Vec::new()) };
    let path = |cell: &str| match cell
        .trim()
        .trim_matches('"')
        .split('.')
        .map(key)
        .collect::<Vec<_>>()
        .join("/")
        .as_str()
    {
        "name" | "gpuname" => "productname".to_owned(),
        "pci/busid" => "id".to_owned(),
        other => other.replace("platform/", "platforminfo/"),
    };
    let paths: Vec<_> = header.split([',', ';']).map(path).collect();
    let rows = lines
        .filter(|(_, line)| !line.is_empty() && *line != header && lost(line).next().is_none())
        .take_while(|(_, line)| line.contains([',', ';']) && !line.starts_with('#'));
    let row = |(index, (number, line)): (u32, (usize, &str))| {
        let cells: Vec<_> =
            line.split([',', ';']).map(|cell| cell.trim().trim_matches('"').to_owned()).collect();
        if cells.len() != paths.len() {
            return Err(Flaw::new(
                number,
                format!("this row has {} cells, and its header {}", cells.len(), paths.len()),
            ));
        }
        let fields: Fields = paths.iter().cloned().zip(cells).collect();
        Ok(gpu(fields.get("index").and_then(|index| index.parse().ok()).unwrap_or(index), &fields))
    };
    indexes(text).zip(rows).map(row).collect()
}

/// `nvlink -s` and `nvlink -e`. Each list is by link.
fn links(text: &str) -> Result<Vec<Gpu>, Flaw> {
    let mut found = Vec::<(Gpu, BTreeMap<&str, Vec<Count>>)>::new();
    for (number, line) in (1..).zip(text.lines().map(str::trim)) {
        found.extend(link_header(line).map(|gpu| (gpu, BTreeMap::new())));
        let Some((_, lists)) = found.last_mut() else { continue };
        if line.to_lowercase().contains("all links are inactive") {
            lists.insert("state", vec![0.into()]);
        }
        let Some((link, rest)) = line
            .strip_prefix("Link ")
            .and_then(|rest| rest.split_once(':'))
            .and_then(|(link, rest)| Some((link.parse::<u8>().ok()?, rest.trim())))
        else {
            continue;
        };
        let mut set = |name, value: Option<u64>| {
            let list = lists.entry(name).or_default();
            list.resize(list.len().max(usize::from(link) + 1), Count::default());
            list[usize::from(link)] = Count(value.map_or(Value::Unsupported, Value::Read));
        };
        match rest.split_once(':') {
            Some((words, value)) => COUNTERS
                .iter()
                .filter(|(theirs, _)| *theirs == key(words))
                .for_each(|(_, ours)| set(ours, count(value.trim(), ours))),
            None if rest.eq_ignore_ascii_case("<inactive>") => set("state", Some(0)),
            None if rest.to_lowercase().contains("sleep") => set("state", Some(2)),
            None => {
                let speed =
                    rest.strip_suffix("GB/s").and_then(|speed| speed.trim().parse::<f64>().ok());
                set(
                    "speed",
                    Some(
                        (speed
                            .ok_or_else(|| Flaw::new(number, "a cut-off or damaged link line"))?
                            * 1e3)
                            .round() as u64,
                    ),
                );
                set("state", Some(Links::ACTIVE));
            }
        }
    }
    let with_links =
        found.into_iter().filter(|(_, lists)| !lists.is_empty()).map(|(gpu, mut lists)| {
            let [state, speed_mbytes] =
                ["state", "speed"].map(|name| lists.remove(name).unwrap_or_default().into());
            let counters =
                lists.into_iter().map(|(name, list)| (name.to_owned(), list.into())).collect();
            Gpu { links: Value::Read(Links { state, speed_mbytes, counters }), ..gpu }
        });
    Ok(with_links.collect())
}

/// A bit error rate such as 15e-255 is packed as NVML packs it.
fn count(text: &str, name: &str) -> Option<u64> {
    match text.to_lowercase().split_once("e-").filter(|_| name.ends_with("_ber")) {
        Some((coefficient, exponent)) => Some(
            u64::from(coefficient.parse::<u8>().ok()? & 15) << 8
                | u64::from(exponent.parse::<u8>().ok()?),
        ),
        None => text.parse().ok(),
    }
}
