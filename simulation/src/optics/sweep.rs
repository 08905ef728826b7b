//! The hall as a sweep with registers finds it. It is written as text, since there are millions of ports.

use std::fmt::{self, Write};

use jiff::Timestamp;

use super::Port;
use super::hall::{Hall, LEAVES, LINKS};
use super::link::{End, LANES, LEAST_DBM};

const SPINES: usize = 8;
const HOSTS: usize = 32 * LEAVES;

/// The leaves come first, then the spines, and then the hosts' adapters.
fn guid(device: usize) -> String {
    format!("0x0002c903{:08x}", 16 * (device + 1))
}

/// The device and the port at each end.
fn places(link: usize) -> [(usize, usize); 2] {
    let leaf = link / 64;
    let port = link % 64;
    let far = match port.checked_sub(32) {
        None => (LEAVES + SPINES + 32 * leaf + port, 1),
        Some(uplink) => (LEAVES + uplink / 4, 1 + 4 * leaf + uplink % 4),
    };
    [far, (leaf, port + 1)]
}

pub fn link_at(ports: &[Port]) -> Option<usize> {
    ports.iter().find_map(|Port { name, port }| {
        Some(64 * name.strip_prefix("leaf")?.parse::<usize>().ok()? + port.checked_sub(1)?)
    })
}

pub fn snapshot(hall: &Hall, time: Timestamp) -> Result<String, fmt::Error> {
    let mut ports = vec![String::new(); LEAVES + SPINES + HOSTS];
    let mut links = Vec::with_capacity(LINKS);
    for (place, link) in hall.links.iter().enumerate() {
        for ((device, number), end) in places(place).into_iter().zip(&link.ends) {
            let text = &mut ports[device];
            text.push_str(if text.is_empty() { "" } else { "," });
            write!(text, r#"{{"number":{number},"state":{{"read":"active"}},"#)?;
            write!(
                text,
                r#""counters":{{"read":{{"wide":true,"values":{{"port_rcv_errors":{}}}}}}},"#,
                end.lost_packets
            )?;
            registers(text, end, place, hall.has_whole_dbm)?;
        }
        let [a, b] = places(place)
            .map(|(device, port)| format!(r#"{{"guid":"{}","port":{port}}}"#, guid(device)));
        links.push(format!(
            r#"{{"ends":[{a},{b}],"rate":{{"read":{{"gbps":400,"lanes":4,"speed":"NDR"}}}}}}"#
        ));
    }
    let devices = Vec::from_iter(ports.iter().enumerate().map(|(device, ports)| {
        let (kind, name) = match device {
            ..LEAVES => ("switch", format!("leaf{device}")),
            _ if device < LEAVES + SPINES => ("switch", format!("spine{}", device - LEAVES)),
            _ => ("adapter", format!("node{device} mlx5_0")),
        };
        let guid = guid(device);
        format!(r#"{{"guid":"{guid}","kind":"{kind}","description":"{name}","ports":[{ports}]}}"#)
    }));
    let sweep = serde_json::json!({
        "time": time.to_string(),
        "from": "mlx5_0 port 1",
        "master_lid": 1,
        "managers": [{"end": {"guid": guid(LEAVES), "port": 0}, "state": {"read": "master"}, "priority": 15}],
        "datagrams": {"sent": 1000, "timeouts": 0, "late": 0, "duplicate": 0, "malformed": 0},
    });
    Ok(format!(
        r#"{{"schema":"fabvet.snapshot/1","written_by":"0.1.0","simulated":false,"gaps":[],"readings":[],"probes":[],"subnets":[{{"partial":false,"sweep":{sweep},"devices":[{}],"links":[{}]}}]}}"#,
        devices.join(","),
        links.join(",")
    ))
}

/// The raw rate has one digit, as firmware gives it.
fn registers(text: &mut String, end: &End, link: usize, is_whole: bool) -> fmt::Result {
    write!(
        text,
        r#""phy":{{"read":{{"fec":"RS(544,514)","serial":"L{link}M{}","raw_ber":{:.0e},"minutes_counted":{},"temperature_c":{},"rx_range_dbm":[{LEAST_DBM},6]"#,
        end.module,
        end.raw_rate(),
        (1440.0 * end.days_counted) as u64,
        end.celsius.round() as i32,
    )?;
    for (name, lanes) in [("rx", end.received_dbm), ("tx", end.sent_dbm)] {
        write!(text, r#","{name}_power_dbm":["#)?;
        for (lane, dbm) in lanes.into_iter().enumerate() {
            let hundredths = if is_whole { 100.0 * dbm.round() } else { 100.0 * dbm } as i32;
            write!(text, "{hundredths}e-2{}", if lane + 1 < LANES { ',' } else { ']' })?;
        }
    }
    text.write_str("}}}")
}
