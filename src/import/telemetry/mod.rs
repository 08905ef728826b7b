//! NMX-T's telemetry of an NVLink domain. UFM Telemetry has the same shape, and is refused by name.

pub mod columns;
mod rows;
pub mod values;

use std::io::{self, BufRead, BufReader};
use std::ops::ControlFlow;

use foldhash::HashMap;

use self::rows::{Columns, Reader, Row, Taken};
use super::text;
use crate::model::ids::Guid;
use crate::model::phy::LinkDown;
use crate::model::snapshot::{Gap, Snapshot};
use crate::model::subnet::End;
use crate::model::telemetry::{NvlinkPort, Place, PortRole, PortSample, SwitchReports};
use crate::model::text::ParseError;

pub const NAME: &str = "NMX-T's telemetry";
const OF_UFM: &str = "this is the output of UFM Telemetry, which fabvet does not judge; \
                      give ibdiagnet's db_csv to --from, or run fabvet sweep";
/// So many ports with no sign of NVLink are a subnet's, whose answer can be a gigabyte.
const MOST_PORTS_IN_DOUBT: usize = 8192;

macro_rules! columns {
    ($($column:ident $names:expr,)*) => {
        #[derive(Clone, Copy)]
        enum Column { $($column,)* }
        const COLUMNS: Columns = &[$(&$names,)*];
    };
}

columns! {
    Guid ["nodeguid"],
    Port ["portnumber", "portnum"],
    Time [rows::TIME, "ts"],
    Label ["portlabel"],
    Model ["deviceid"],
    Description ["nodedescription"],
    Chassis ["chassisid"],
    Slot ["chassisslotindex"],
    Tray ["trayindex"],
    Device ["devicenumontray"],
    FarGuid ["linkpartnernodeguid"],
    FarPort ["linkpartnerportnum"],
    FarDescription ["linkpartnerdescription"],
    State ["logicalstate"],
    PhysicalState ["phystate"],
    LinkDowns ["linkdown"],
    Recoveries ["successfulrecoveryevents"],
    AllRecoveries ["totalsuccessfulrecoveryevents"],
    SymbolErrors ["symbolerrors"],
    EffectiveErrors ["effectiveerrors"],
    RcvErrors ["portrcverrors", "portrcverrorsextended"],
    EffectiveBer ["effectiveber"],
    SymbolBer ["symbolber"],
    Blame ["downblame"],
    LocalReason ["localreasonopcode"],
    RemoteReason ["remotereasonopcode"],
}

fn reader() -> Reader {
    Reader::new(COLUMNS, &[Column::Guid as usize, Column::Port as usize])
}

pub fn recognises(text: &str) -> bool {
    let mut reader = reader();
    let names_a_guid = |line: &&str| line.contains("GUID") || line.contains("guid");
    text.lines().filter(names_a_guid).any(|line| reader.starts_at(line))
}

/// Whether these first bytes are telemetry alone, with no marks of pdsh or of a ticket before it.
pub fn can_be_streamed(start: &[u8]) -> bool {
    let Ok(head) = text::read(start) else { return false };
    let is_marked = |line: &str| {
        line.starts_with('>') || line.split(' ').next().is_some_and(|word| word.ends_with(':'))
    };
    start.contains(&b'\n')
        && recognises(&head)
        && !head.lines().any(is_marked)
        && super::formats_of(&head).len() == 1
}

pub fn read(text: &str) -> Result<Snapshot, ParseError> {
    read_lines(text.as_bytes()).unwrap_or_else(|error| Err(ParseError::new(1, error)))
}

pub fn read_stream(source: impl BufRead) -> io::Result<Result<Snapshot, ParseError>> {
    read_lines(BufReader::with_capacity(1 << 16, text::utf8(source)))
}

/// Bad lines become a gap, whose file the caller names.
fn read_lines(source: impl BufRead) -> io::Result<Result<Snapshot, ParseError>> {
    let mut ports = Ports::default();
    let bad = reader().read(source, |row| ports.take(row))?;
    if ports.all.is_empty() {
        return Ok(Err(bad.unwrap_or(ParseError::new(1, "the telemetry holds no port"))));
    }
    if !ports.is_of_nvlink {
        return Ok(Err(ParseError::new(1, OF_UFM)));
    }
    let gaps = Vec::from_iter(bad.map(|error| Gap {
        host_limit: None,
        node: None,
        file: Some(String::new()),
        time: None,
        reason: error.to_string(),
    }));
    let mut nvswitch =
        SwitchReports { ports: ports.all.into_values().collect(), ..SwitchReports::default() };
    nvswitch.normalise();
    Ok(Ok(Snapshot { nvswitch, gaps, ..Snapshot::default() }))
}

#[derive(Default)]
struct Ports {
    all: HashMap<End, NvlinkPort>,
    is_of_nvlink: bool,
}

/// A row's cells as values. One that makes no sense is unknown, and is remembered.
struct Cells<'r> {
    row: &'r Row,
    bad: Option<String>,
}

impl<'r> Cells<'r> {
    fn text(&self, column: Column) -> Option<&'r str> {
        self.row.get(column as usize)
    }

    fn parsed<T>(&mut self, column: Column, parse: fn(&str) -> Option<T>) -> Option<T> {
        let text = self.text(column)?;
        let value = parse(text);
        if value.is_none() {
            let start = String::from_iter(text.chars().take(40));
            self.bad = Some(format!("\"{start}\" is no value of {}", COLUMNS[column as usize][0]));
        }
        value
    }

    fn end(&mut self, guid: Column, port: Column) -> Option<End> {
        let guid = self.parsed(guid, values::guid).filter(|guid| *guid != Guid(0))?;
        Some(End { guid, port: self.parsed(port, values::small)? })
    }

    fn role(&self) -> PortRole {
        let starts = |column, start| self.text(column).is_some_and(|it| it.starts_with(start));
        if starts(Column::Label, "GPU")
            || starts(Column::Model, "GB")
            || starts(Column::Description, "GB100 ")
        {
            PortRole::Gpu
        } else if starts(Column::Label, "acp") {
            PortRole::Access
        } else {
            PortRole::Other
        }
    }

    fn sample(&mut self) -> PortSample {
        let state = self.text(Column::State).map(values::logical_state);
        let physical = || self.text(Column::PhysicalState).and_then(values::physical_state);
        let is_up = state.unwrap_or_else(physical);
        let reason = |column| self.text(column).map_or(0, values::reason);
        let down = LinkDown {
            blame: self.text(Column::Blame).map_or(0, values::blame),
            local_reason: reason(Column::LocalReason),
            remote_reason: reason(Column::RemoteReason),
        };
        PortSample {
            time: self.parsed(Column::Time, values::time),
            is_up,
            link_downs: self.parsed(Column::LinkDowns, values::count),
            recoveries: self
                .parsed(Column::AllRecoveries, values::count)
                .max(self.parsed(Column::Recoveries, values::count)),
            symbol_errors: self.parsed(Column::SymbolErrors, values::count),
            effective_errors: self.parsed(Column::EffectiveErrors, values::count),
            rcv_errors: self.parsed(Column::RcvErrors, values::count),
            effective_ber: self.parsed(Column::EffectiveBer, values::error_rate),
            symbol_ber: self.parsed(Column::SymbolBer, values::error_rate),
            last_down: (down.blame | down.local_reason | down.remote_reason > 0).then_some(down),
        }
    }

    fn describe(&mut self, port: &mut NvlinkPort) {
        let role = self.role();
        if role != PortRole::Other {
            port.role = role;
        }
        let Place { chassis_serial, slot, tray, device } = &mut port.place;
        keep(chassis_serial, self.text(Column::Chassis).filter(|it| values::is_serial(it)));
        *slot = self.text(Column::Slot).and_then(values::small).or(*slot);
        *tray = self.text(Column::Tray).and_then(values::small).or(*tray);
        *device = self.text(Column::Device).and_then(values::small).or(*device);
        keep(&mut port.description, self.text(Column::Description));
        port.far = self.end(Column::FarGuid, Column::FarPort).or(port.far);
        keep(&mut port.far_description, self.text(Column::FarDescription));
    }
}

fn keep(known: &mut Option<String>, new: Option<&str>) {
    if new.is_some() && known.as_deref() != new {
        *known = new.map(str::to_owned);
    }
}

impl Ports {
    fn take(&mut self, row: &Row) -> Taken {
        let mut cells = Cells { row, bad: None };
        let Some(end) = cells.end(Column::Guid, Column::Port) else {
            return Err(cells.bad.unwrap_or("this row's GUID is zero".into()));
        };
        let port = self.all.entry(end).or_insert_with(|| NvlinkPort {
            end,
            role: PortRole::Other,
            description: None,
            place: Place::default(),
            far: None,
            far_description: None,
            samples: Vec::new(),
        });
        cells.describe(port);
        port.add(cells.sample());
        // NVLink's switches are models such as N5400_LD.
        self.is_of_nvlink |= port.role != PortRole::Other
            || port.place.chassis_serial.is_some() && port.place.slot.is_some()
            || port.description.as_ref().is_some_and(|it| it.contains(":N") && it.contains("_LD/"));
        if !self.is_of_nvlink && self.all.len() > MOST_PORTS_IN_DOUBT {
            return Ok(ControlFlow::Break(()));
        }
        cells.bad.map_or(Ok(ControlFlow::Continue(())), Err)
    }
}
