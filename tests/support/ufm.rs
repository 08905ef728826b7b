//! A double of UFM Telemetry: the answer that it would give for a sweep. Its names are the manuals',
//! and no real answer has been seen.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Site, list, text};

const ERRORS: [(&str, &str); 12] = [
    ("SymbolErrorCounter", "symbol_error"),
    ("LinkErrorRecoveryCounter", "link_error_recovery"),
    ("LinkDownedCounter", "link_downed"),
    ("PortRcvErrors", "port_rcv_errors"),
    ("PortRcvRemotePhysicalErrors", "port_rcv_remote_physical_errors"),
    ("PortRcvSwitchRelayErrors", "port_rcv_switch_relay_errors"),
    ("PortXmitDiscards", "port_xmit_discards"),
    ("PortXmitConstraintErrors", "port_xmit_constraint_errors"),
    ("PortRcvConstraintErrors", "port_rcv_constraint_errors"),
    ("LocalLinkIntegrityErrors", "local_link_integrity_errors"),
    ("ExcessiveBufferOverrunErrors", "excessive_buffer_overrun_errors"),
    ("VL15Dropped", "VL15_dropped"),
];
const TRAFFIC: [(&str, &str); 4] = [
    ("PortXmitData", "port_xmit_data"),
    ("PortRcvData", "port_rcv_data"),
    ("PortXmitPkts", "port_xmit_packets"),
    ("PortRcvPkts", "port_rcv_packets"),
];
const KEYS: [&str; 4] = ["timestamp", "Node_GUID", "port_guid", "Port_Number"];
/// A sound optic, for the sweeps that have no registers.
const OPTIC: [(&str, &str); 13] = [
    ("Active_FEC", "12"),
    ("Total_Raw_BER", "1e-9"),
    ("Effective_BER", "1.5e-254"),
    ("Symbol_BER", "1.5e-254"),
    ("Time_since_last_clear_Min", "900"),
    ("hist0", "900000000"),
    ("hist1", "1200"),
    ("hist2", "0"),
    ("Module_Temperature", "45C"),
    ("rx_power_low_th", "0.2"),
    ("rx_power_high_th", "4"),
    ("rx_power_lane_0", "1.26"),
    ("tx_power_lane_0", "1.58"),
];

type Row = BTreeMap<String, String>;

/// With the columns of both endpoints. A port that is down is left out.
#[derive(Clone)]
pub struct Answer(pub Vec<Row>);

impl Site {
    /// One for each sweep of a saved snapshot.
    pub fn ufm(&self, snapshot: &str) -> Vec<Answer> {
        list(&self.report(snapshot).json()["subnets"]).map(Answer::of).collect()
    }
}

fn plain(value: &Value) -> String {
    value.as_str().map_or(value.to_string(), str::to_owned)
}

impl Answer {
    fn of(subnet: &Value) -> Self {
        let time: Timestamp = text(&subnet["sweep"]["time"]).parse().unwrap();
        let devices =
            BTreeMap::from_iter(list(&subnet["devices"]).map(|it| (text(&it["guid"]), it)));
        let mut rows = Vec::new();
        for link in list(&subnet["links"]) {
            for [near, far] in [[0, 1], [1, 0]].map(|ends| ends.map(|end| &link["ends"][end])) {
                let device = devices[text(&near["guid"])];
                let port = list(&device["ports"]).find(|it| it["number"] == near["port"]).unwrap();
                let rate = &link["rate"]["read"];
                let fields = json!({
                    "Node_GUID": near["guid"],
                    "port_guid": port["address"].get("guid").unwrap_or(&near["guid"]),
                    "Port_Number": near["port"],
                    "Device_ID": device["device_id"],
                    "node_description": device["description"],
                    "link_partner_node_guid": far["guid"],
                    "link_partner_port_num": far["port"],
                    "link_partner_description": devices[text(&far["guid"])]["description"],
                    "phy_state": 5,
                    "logical_state": port["state"]["read"],
                    "Link_speed_active": rate["speed"],
                    "Link_width_active": format!("{}x", rate["lanes"]),
                    "Cable_SN": format!("SN{}P{}", &text(&near["guid"])[2..], near["port"]),
                });
                let fields = fields.as_object().unwrap().iter();
                let mut row = Row::from_iter(fields.map(|(name, it)| (name.clone(), plain(it))));
                row.extend(OPTIC.map(|(name, value)| (name.to_owned(), value.to_owned())));
                let counts = &port["counters"]["read"]["values"];
                for (theirs, ours) in ERRORS.iter().chain(&TRAFFIC).filter(|_| counts.is_object()) {
                    let count = counts[ours].as_u64().unwrap_or(0);
                    row.insert(format!("{theirs}Extended"), count.to_string());
                }
                rows.push(row);
            }
        }
        rows.sort_by_key(|row| {
            (row["Node_GUID"].clone(), row["Port_Number"].parse::<u8>().unwrap())
        });
        // The ports are read one after another, over two seconds.
        let count = rows.len() as i64;
        for (place, row) in (1..).zip(&mut rows) {
            let time = time.as_microsecond() - 2_000_000 * (count - place) / count;
            row.insert("timestamp".into(), time.to_string());
        }
        Self(rows)
    }

    pub fn later(&self, seconds: i64) -> Self {
        let mut later = self.clone();
        for time in later.0.iter_mut().filter_map(|row| row.get_mut("timestamp")) {
            *time = (time.parse::<i64>().unwrap() + seconds * 1_000_000).to_string();
        }
        later
    }

    pub fn with(mut self, (device, port): (&str, u8), column: &str, value: impl ToString) -> Self {
        let is_it = |row: &&mut Row| is_port(row, "node_description", "Port_Number", device, port);
        self.0.iter_mut().find(is_it).unwrap().insert(column.into(), value.to_string());
        self
    }

    pub fn with_all(mut self, column: &str, value: impl ToString) -> Self {
        for row in &mut self.0 {
            row.insert(column.into(), value.to_string());
        }
        self
    }

    /// These devices' rows are those of the other answer.
    pub fn with_rows_of(mut self, other: &Self, devices: &str) -> Self {
        for (row, old) in self.0.iter_mut().zip(&other.0) {
            if row["node_description"].contains(devices) {
                row.clone_from(old);
            }
        }
        self
    }

    pub fn rows(mut self, keep: impl FnMut(&Row) -> bool) -> Self {
        self.0.retain(keep);
        self
    }

    pub fn without_port(self, (device, port): (&str, u8)) -> Self {
        self.rows(|row| !is_port(row, "node_description", "Port_Number", device, port))
    }

    pub fn without_link(self, (device, port): (&str, u8)) -> Self {
        self.without_port((device, port)).rows(|row| {
            !is_port(row, "link_partner_description", "link_partner_port_num", device, port)
        })
    }

    pub fn columns(mut self, keep: impl Fn(&str) -> bool) -> Self {
        for row in &mut self.0 {
            row.retain(|name, _| KEYS.contains(&name.as_str()) || keep(name));
        }
        self
    }

    /// Port 9001 has the counters alone.
    pub fn of_fast_endpoint(&self) -> Self {
        self.clone().columns(|name| name.ends_with("Extended"))
    }

    /// Port 9002 has all else, and the error counters under their plain names.
    pub fn of_slow_endpoint(&self) -> Self {
        let mut answer = self.clone();
        for row in &mut answer.0 {
            for (name, _) in ERRORS {
                let count = row.remove(&format!("{name}Extended"));
                row.extend(count.map(|count| (name.to_owned(), count)));
            }
        }
        answer
    }

    /// By the port's GUID, which the ports of a switch share.
    pub fn shard(&self, number: u32, of: u32) -> Self {
        self.clone().rows(|row| row["port_guid"].bytes().map(u32::from).sum::<u32>() % of == number)
    }

    fn names(&self) -> Vec<&str> {
        let all = self.0.iter().flat_map(Row::keys).map(String::as_str);
        let others = std::collections::BTreeSet::from_iter(all.filter(|it| !KEYS.contains(it)));
        KEYS.into_iter().chain(others).collect()
    }

    pub fn csv(&self) -> String {
        let names = self.names();
        let mut lines = vec![names.join(",")];
        for row in &self.0 {
            let cells = names.iter().map(|name| row.get(*name).map_or("", String::as_str));
            lines.push(Vec::from_iter(cells).join(","));
        }
        lines.join("\n") + "\n"
    }

    /// Series by series. Words are labels, and GUIDs have no 0x and no leading zeros.
    pub fn prometheus(&self) -> String {
        let is_label = |name: &str, value: &str| {
            KEYS[1..].contains(&name) || name.ends_with("guid") || value.parse::<f64>().is_err()
        };
        let mut labels = Vec::new();
        for row in &self.0 {
            let own = row.iter().filter(|(name, value)| is_label(name, value));
            let own = own.map(|(name, it)| format!("{name}=\"{}\"", it.trim_start_matches("0x0")));
            labels.push(Vec::from_iter(own).join(", "));
        }
        let mut lines = Vec::new();
        for name in self.names().into_iter().skip(KEYS.len()) {
            lines.push(format!("# TYPE {name} counter"));
            for (row, labels) in self.0.iter().zip(&labels) {
                let time = &row["timestamp"][..13];
                let value = row.get(name).filter(|value| !is_label(name, value));
                lines.extend(value.map(|value| format!("{name}{{{labels}}} {value} {time}")));
            }
        }
        lines.join("\n") + "\n"
    }

    /// On one line, with the counters in an object of their own.
    pub fn json(&self) -> String {
        let mut rows = Vec::new();
        for row in &self.0 {
            let mut object = json!({});
            for (name, value) in row {
                let value = serde_json::from_str(value).unwrap_or(json!(value));
                match name.ends_with("Extended") {
                    true => object["values"][name] = value,
                    false => object[name] = value,
                }
            }
            rows.push(object);
        }
        Value::Array(rows).to_string()
    }
}

fn is_port(row: &Row, device_column: &str, port_column: &str, device: &str, port: u8) -> bool {
    row[device_column] == device && row[port_column] == port.to_string()
}
