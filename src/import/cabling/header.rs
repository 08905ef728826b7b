//! Finds each end's columns from a plan's headings.

use crate::model::text::key;

/// The words that mark a heading as of a cable's first end, and of its second.
const ENDS: [&[&str]; 2] = [
    &["start", "source", "src", "from", "local", "near", "a", "aend", "aside", "sidea", "enda"],
    &[
        "end",
        "destination",
        "dest",
        "dst",
        "to",
        "remote",
        "far",
        "peer",
        "target",
        "b",
        "z",
        "bend",
        "zend",
        "bside",
        "zside",
        "sideb",
        "sidez",
        "endb",
        "endz",
    ],
];
const DEVICES: [&str; 6] = ["host", "node", "server", "switch", "leaf", "spine"];
const ADAPTERS: [&str; 3] = ["hca", "adapter", "interface"];
/// A longer cell is a note.
const LONGEST_HEADING: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Columns {
    pub device: usize,
    pub port: usize,
    pub guid: Option<usize>,
    pub rack: Option<usize>,
    pub unit: Option<usize>,
}

pub type Layout = [Columns; 2];

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Device,
    Port,
    Guid,
    Rack,
    Unit,
}

struct Heading {
    column: usize,
    role: Role,
    /// What is left beside the words for its role: "start" of StartPort, "leaf" of Leaf Name.
    label: String,
    /// The same without the words for a kind of device: "source" of Source Switch.
    end: String,
}

fn without(text: &str, words: &[&str]) -> String {
    words.iter().fold(text.to_owned(), |text, word| text.replacen(word, "", 1))
}

/// Whether it is empty, or only says which end it is of.
fn is_plain(label: &str) -> bool {
    label.is_empty() || ENDS.iter().any(|words| words.contains(&label))
}

fn heading(column: usize, cell: &str) -> Option<Heading> {
    let name = key(cell.rsplit(':').find(|part| !part.trim().is_empty())?);
    let unit = ["uheight", "rackunit", "ru", "u"].iter().find_map(|word| name.strip_suffix(word));
    let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
    let (role, label) = match unit.filter(|label| is_plain(label)) {
        Some(label) => (Role::Unit, label.to_owned()),
        None if has(&["guid"]) => (Role::Guid, without(&name, &["guid", "device"])),
        None if has(&["rack"]) => (Role::Rack, without(&name, &["rack", "name", "number"])),
        None if has(&["port"]) || has(&ADAPTERS) && is_plain(&without(&name, &ADAPTERS)) => {
            let label = without(&name, &["port", "device", "name", "number", "num"]);
            (Role::Port, without(&label, &ADAPTERS))
        }
        None if has(&["device", "name"])
            || has(&DEVICES) && is_plain(&without(&name, &DEVICES)) =>
        {
            (Role::Device, without(&name, &["device", "name"]))
        }
        None => return None,
    };
    Some(Heading { column, role, end: without(&label, &DEVICES), label })
}

/// None unless the row heads exactly two ends, each with a device and a port.
pub fn layout(cells: &[String]) -> Option<Layout> {
    let short =
        cells.iter().enumerate().filter(|(_, it)| (1..=LONGEST_HEADING).contains(&it.len()));
    let headings = Vec::from_iter(short.filter_map(|(n, cell)| heading(n, cell)));
    let ends = by_label(&headings).or_else(|| by_place(&headings))?;
    let mut layout = [0, 1].map(|nth| {
        let (device, port) = ends[nth];
        let [guid, rack, unit] = [Role::Guid, Role::Rack, Role::Unit].map(|role| {
            let mut unlabelled = with_role(&headings, role).filter(|it| it.label.is_empty());
            Some(partner(&headings, port, role).or(unlabelled.nth(nth))?.column)
        });
        Columns { device: device.column, port: port.column, guid, rack, unit }
    });
    // So that the order of the columns changes no report.
    if ENDS[1].contains(&&*ends[0].1.end) || key(&cells[layout[1].port]).starts_with("hca") {
        layout.reverse();
    }
    Some(layout)
}

fn with_role(headings: &[Heading], role: Role) -> impl Iterator<Item = &Heading> + Clone {
    headings.iter().filter(move |heading| heading.role == role)
}

/// The heading in this role that is marked as the port's is.
fn partner<'a>(headings: &'a [Heading], port: &Heading, role: Role) -> Option<&'a Heading> {
    let mut others = with_role(headings, role);
    let same_label = others.clone().find(|it| !port.label.is_empty() && it.label == port.label);
    same_label.or_else(|| others.find(|it| !port.end.is_empty() && it.end == port.end))
}

/// Each end's device and port.
type Ends<'a> = [(&'a Heading, &'a Heading); 2];

fn by_label(headings: &[Heading]) -> Option<Ends<'_>> {
    let ports = with_role(headings, Role::Port);
    let mut ends = Vec::from_iter(
        ports.filter_map(|port| Some((partner(headings, port, Role::Device)?, port))),
    );
    // A patch panel between the ends has a name and a port too.
    if ends.len() > 2 {
        ends.retain(|(_, port)| is_plain(&port.end));
    }
    Ends::try_from(ends).ok().filter(|[(first, _), (second, _)]| first.column != second.column)
}

/// For headings that repeat. NVIDIA's manual heads the second U "Name" too, so where names and
/// ports alternate, the name nearest a port is its device.
fn by_place(headings: &[Heading]) -> Option<Ends<'_>> {
    let [devices, ports] = [Role::Device, Role::Port].map(|role| {
        // "Port 21" is a cell of a cable's row, and no heading.
        let all = with_role(headings, role).filter(|it| !it.label.contains(char::is_numeric));
        let plain = Vec::from_iter(all.clone().filter(|it| is_plain(&it.end)));
        if plain.len() > 1 { plain } else { all.collect() }
    });
    let [first, second] = ports[..] else { return None };
    let before = Vec::from_iter(devices.iter().filter(|it| it.column < first.column));
    let between = Vec::from_iter(
        devices.iter().filter(|it| (first.column..second.column).contains(&it.column)),
    );
    let after = devices.iter().find(|it| it.column > second.column);
    let own = match (before.last(), &between[..], &devices[..]) {
        (Some(before), [.., last], _) => [**before, **last],
        (None, [next, ..], _) if after.is_some() => [**next, *after?],
        (.., [one, other]) => [*one, *other],
        _ => return None,
    };
    Some([(own[0], first), (own[1], second)])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn columns(row: &str) -> Option<[usize; 4]> {
        let [a, b] = layout(&Vec::from_iter(row.split(',').map(String::from)))?;
        Some([a.device, a.port, b.device, b.port])
    }

    #[test]
    fn each_port_finds_its_own_device_in_any_order() {
        for (row, expected) in [
            ("#Fields:StartDevice,StartPort,StartDeviceLocation,EndDevice,EndPort", [0, 1, 3, 4]),
            ("EndPort,EndDevice,StartPort,StartDevice", [3, 2, 1, 0]),
            ("StartDevice,EndDevice,EndPort,StartPort", [0, 3, 1, 2]),
            ("Cable Name,Source Switch,Source Port,Port Speed,Dest Host,Dest Port", [1, 2, 4, 5]),
            ("Host,Switch Port,Switch,Host Port", [2, 1, 0, 3]),
            ("Device A,Port A,Panel Name,Panel Port,Device B,Port B", [0, 1, 4, 5]),
            ("Device 1,Device 2,Port 2,Port 1", [1, 2, 0, 3]),
            ("Cable Name,Rack,U,Name,HCA/Port,Rack,Name,Name,Port", [3, 4, 7, 8]),
            ("Port,Name,Port,Name,Cable Name", [1, 0, 3, 2]),
            ("Name,Name,Port,Port", [0, 2, 1, 3]),
            ("Node,HCA,Switch,Port", [0, 1, 2, 3]),
        ] {
            assert_eq!(columns(row), Some(expected), "{row}");
        }
    }

    #[test]
    fn a_cables_row_and_two_tables_side_by_side_are_no_header() {
        for row in [
            "node1,Port 1,leaf2,Port 2",
            "node-a,Port 1,switch-b,Port 2",
            "Name,Port,Name,Port,,Name,Port,Name,Port",
        ] {
            assert_eq!(columns(row), None, "{row}");
        }
    }
}
