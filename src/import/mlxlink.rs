//! `mlxlink` and `mstlink`, as text and as JSON, also cut down by grep.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use crate::model::ids::NodeName;
use crate::model::phy::Phy;
use crate::model::snapshot::{Reading, Source};
use crate::model::text::{ParseError, key};

type Fields = BTreeMap<String, String>;

/// How the tool starts the cause of each section's failure, as in
/// `Showing BER via PPCNT raised the following exception: ...`.
const SECTION_FAILED: &str = " raised the following exception";

/// What the tool printed of one port.
#[derive(Default)]
struct Report {
    device: Option<String>,
    fields: Fields,
    errors: Vec<String>,
}

/// A title on a line of its own, or one of its keys with a value.
pub fn recognises(text: &str) -> bool {
    const TITLES: [&str; 4] = [
        "Operational Info",
        "Troubleshooting Info",
        "Physical Counters and BER Info",
        "Module Info",
    ];
    const KEYS: [&str; 4] =
        ["Raw Physical BER", "Effective Physical BER", "Status Opcode", "Rx Power Current [dBm]"];
    text.lines().map(str::trim).any(|line| TITLES.contains(&line) || is_padded_advice(line))
        || TITLES.iter().chain(&KEYS).any(|name| {
            let mut rests = text.split(name).skip(1);
            rests.any(|rest| rest.trim_start_matches([' ', '\t', '"']).starts_with(':'))
        })
}

/// A person who writes that word puts no run of blanks before its colon.
fn is_padded_advice(line: &str) -> bool {
    line.strip_prefix("Recommendation  ").is_some_and(|rest| rest.trim_start().starts_with(':'))
}

pub fn read(text: &str, node: NodeName) -> Result<Reading, ParseError> {
    Ok(Reading { phy: ports(text)?, ..Reading::new(node, Source::Mlxlink) })
}

pub fn ports(text: &str) -> Result<Vec<Phy>, ParseError> {
    let is_json = text.contains("\"output\"") || text.contains("\"code\"");
    let reports = match text.find('{').filter(|_| is_json) {
        Some(start) => from_json(text, start)?,
        None => from_text(text),
    };
    let ports: Vec<_> = reports.into_iter().filter_map(port).collect();
    if ports.is_empty() {
        Err(ParseError::new(
            text.lines().count(),
            "mlxlink's output is cut off before its status, its error rates and its light",
        ))
    } else {
        Ok(ports)
    }
}

/// The tool goes on after a section that fails, so the others stand. None for a mere fragment.
fn port(Report { device, fields, errors }: Report) -> Option<Phy> {
    let phy = Phy { device, ..phy(&fields) };
    let is_judged = phy.opcode.is_some()
        || phy.recommendation.is_some()
        || phy.raw_ber.or(phy.effective_ber).or(phy.symbol_ber).is_some()
        || ["temperaturec", "rxpowercurrentdbm"].iter().any(|name| fields.contains_key(*name));
    let has_more = phy.state.is_some() || phy.serial.is_some() || phy.temperature_c.is_some();
    if errors.is_empty() {
        is_judged.then_some(phy)
    } else if is_judged || has_more {
        Some(Phy { unread: errors, ..phy })
    } else {
        Some(Phy { failure: Some(errors.join("; ")), ..phy })
    }
}

/// An adapter's name in a banner or a command line.
fn device_in(line: &str) -> Option<String> {
    let mut words = line.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words
        .find(|word| word.strip_prefix("mlx5_").is_some_and(|rest| !rest.is_empty()))
        .map(String::from)
}

fn from_json(text: &str, start: usize) -> Result<Vec<Report>, ParseError> {
    let before = crate::model::text::line_at(text, start) - 1;
    let documents = serde_json::Deserializer::from_str(
        &text[start..text.rfind('}').map_or(text.len(), |end| start.max(end) + 1)],
    )
    .into_iter::<Json>();
    let fields = |document: Json| {
        let sections = document["result"]["output"]
            .as_object()
            .into_iter()
            .flat_map(|output| output.values())
            .filter_map(Json::as_object);
        let words = |value: &Json| match value["values"].as_array() {
            Some(lanes) => lanes.iter().filter_map(Json::as_str).collect::<Vec<_>>().join(","),
            None => value.as_str().map_or(value.to_string(), String::from),
        };
        Report {
            device: device_in(&text[..start]),
            fields: sections.flatten().map(|(name, value)| (key(name), words(value))).collect(),
            errors: errors(&document["status"]),
        }
    };
    documents
        .map(|document| {
            document.map(fields).map_err(|error| {
                ParseError::new(
                    before + error.line(),
                    format!("mlxlink's JSON is cut off or damaged: {error}"),
                )
            })
        })
        .collect()
}

/// The message has a line for each section that failed.
fn errors(status: &Json) -> Vec<String> {
    let Some(code) = status["code"].as_i64().filter(|code| *code != 0) else { return Vec::new() };
    let lines = status["message"].as_str().unwrap_or_default().lines().map(str::trim);
    let lines: Vec<_> = lines.filter(|line| !line.is_empty()).map(String::from).collect();
    if lines.is_empty() { vec![format!("status {code}")] } else { lines }
}

/// A port ends at a line that names another adapter, or where a key comes again.
fn from_text(text: &str) -> Vec<Report> {
    const ONCE_A_PORT: &str = "state fec statusopcode recommendation rawphysicalber \
        effectivephysicalber symbolber linkdowncounter linkerrorrecoverycounter \
        vendorserialnumber temperaturec rxpowercurrentdbm";
    let has_other_states = super::ports::are_listed(text);
    let mut reports = Vec::new();
    let mut report = Report::default();
    for line in text.lines() {
        if line.contains(SECTION_FAILED) {
            report.errors.push(line.trim().to_owned());
        } else if let device @ Some(_) = device_in(line) {
            reports.push(std::mem::replace(&mut report, Report { device, ..Report::default() }));
        } else if let Some((name, value)) = line.split_once(':') {
            let is_padded = name.ends_with([' ', '\t']);
            let name = key(name);
            // A person or another tool wrote it: mlxlink has a blank before each colon.
            if !is_padded && (name == "recommendation" || name == "state" && has_other_states) {
                continue;
            }
            if report.fields.contains_key(&name) && ONCE_A_PORT.split(' ').any(|it| it == name) {
                reports.push(std::mem::take(&mut report));
            }
            report.fields.entry(name).or_insert_with(|| value.trim().to_owned());
        }
    }
    reports.push(report);
    reports
}

fn phy(fields: &Fields) -> Phy {
    let text = |name: &str| {
        fields.get(name).filter(|value| !["", "N/A"].contains(&value.as_str())).cloned()
    };
    let number = |text: &str| text.trim().parse::<f64>().ok().filter(|number| number.is_finite());
    // 15E-255 is the floor, and stands for none.
    let ber = |name| number(&text(name)?).map(|ber| if ber < 1e-200 { 0.0 } else { ber });
    // "1.5,2.0 [-9..7]". Copper has a range of [0..0], and its zeros are no measurements.
    let measured = |name| {
        let value = text(name)?;
        let (lanes, range) = value.split_once('[').unwrap_or((&value, ""));
        let range = range
            .trim_end_matches(']')
            .split_once("..")
            .and_then(|(low, high)| Some([number(low)?, number(high)?]));
        (range != Some([0.0; 2]))
            .then(|| (lanes.split(',').filter_map(number).collect::<Vec<_>>(), range))
    };
    let (rx_power_dbm, rx_range_dbm) = measured("rxpowercurrentdbm").unwrap_or_default();
    Phy {
        state: text("state"),
        speed: text("speed"),
        fec: text("fec"),
        opcode: text("statusopcode").and_then(|code| code.parse().ok()),
        recommendation: text("recommendation"),
        raw_ber: ber("rawphysicalber"),
        effective_ber: ber("effectivephysicalber"),
        symbol_ber: ber("symbolber"),
        minutes_counted: text("timesincelastclearmin").and_then(|minutes| number(&minutes)),
        link_downs: text("linkdowncounter").and_then(|count| count.parse().ok()),
        recoveries: text("linkerrorrecoverycounter").and_then(|count| count.parse().ok()),
        serial: text("vendorserialnumber"),
        part: text("vendorpartnumber"),
        temperature_c: measured("temperaturec").and_then(|(lanes, _)| lanes.first().copied()),
        rx_power_dbm,
        tx_power_dbm: measured("txpowercurrentdbm").unwrap_or_default().0,
        rx_range_dbm,
        ..Phy::default()
    }
}

/// From `mlxreg`'s rows of `name | 0x00000000`.
pub fn icrc_errors(text: &str) -> Option<u64> {
    let half = |which: &str| {
        let row = text
            .lines()
            .filter_map(|line| line.split_once('|'))
            .find(|(name, _)| name.trim() == format!("port_llu_rx_icrc_error_{which}"))?;
        u32::from_str_radix(row.1.trim().strip_prefix("0x")?, 16).ok().map(u64::from)
    };
    Some(half("high")? << 32 | half("low")?)
}
