//! One port's sample as a sweep would have read it.

use super::cells::{Coder, SPEEDS};
use super::table::Sample;
use super::units;
use crate::import::telemetry::columns::{
    COUNTERS, Column, ERRORS, Group, NARROW_ERRORS, PHYSICAL, Set, WIDE_ERRORS, members,
};
use crate::import::telemetry::values;
use crate::model::counter::Counter;
use crate::model::phy::{LinkDown, NO_STATUS, Phy, fec_name};
use crate::model::port::{PhysicalState, Rate, State};
use crate::model::settings::LightUnit;
use crate::model::subnet::{Subnet, Tally};
use crate::model::value::Value;

pub fn physical_state(sample: &Sample) -> Option<PhysicalState> {
    PhysicalState::from_code(sample.get(Column::PhysicalState)? as u8)
}

/// A trained link with no logical state is taken to be Active.
pub fn state(sample: &Sample) -> Option<State> {
    let logical = sample.get(Column::State).and_then(|code| State::from_code(code as u8));
    match physical_state(sample) {
        None => logical,
        Some(PhysicalState::LinkUp | PhysicalState::ErrorRecovery) => {
            logical.or(Some(State::Active))
        }
        Some(
            PhysicalState::Sleep
            | PhysicalState::Polling
            | PhysicalState::Disabled
            | PhysicalState::Training
            | PhysicalState::PhyTest,
        ) => Some(State::Down),
    }
}

pub fn rate(sample: &Sample) -> Option<Rate> {
    Rate::new(sample.get(Column::Width)? as u8, SPEEDS.get(sample.get(Column::Speed)? as usize)?)
}

/// The first of a counter's columns in this set that the port has.
fn count(sample: &Sample, name: &str, columns: Set) -> Option<u64> {
    sample.get(members(sample.has & columns).find(|column| column.counter() == Some(name))?)
}

/// Each error counter that is not 0, and a blank for each that was not given.
fn errors(count: impl Fn(&str) -> Option<u64>) -> impl Iterator<Item = (String, u64)> {
    let names = members(WIDE_ERRORS).filter_map(Column::counter);
    let counts = names.map(move |name| (name, count(name).unwrap_or(Tally::BLANK)));
    counts.filter(|(_, count)| *count > 0).map(|(name, count)| (name.to_owned(), count))
}

pub fn tally(sample: &Sample, keeps_twins: bool) -> Value<Tally> {
    if sample.has & ERRORS == 0 {
        return Value::NotRead;
    }
    let wide = sample.has & WIDE_ERRORS != 0;
    let narrow = |name: &str| count(sample, name, NARROW_ERRORS);
    // Among wide counters, one that has stopped would pass for one that is quiet.
    let widest = |name: &str| {
        count(sample, name, WIDE_ERRORS).or_else(|| {
            narrow(name).filter(|total| !wide || !Counter::named(name).is_saturated(*total, false))
        })
    };
    let mut values = Vec::from_iter(errors(widest));
    for column in members(sample.has & COUNTERS & !ERRORS) {
        if let (Group::Count(name), Some(total)) = (column.group(), sample.get(column))
            && values.last().is_none_or(|(last, _)| last != name)
        {
            values.push((name.to_owned(), total));
        }
    }
    let has_twins = wide && keeps_twins && sample.has & NARROW_ERRORS != 0;
    let narrow = has_twins.then(|| errors(narrow).collect());
    Value::Read(Tally { wide, values: values.into_iter().collect(), narrow })
}

/// For the history, where the counters that a cut-off answer lacks would be ports gone blind.
pub fn forget_partial_counters(subnet: &mut Subnet) {
    for port in subnet.devices.iter_mut().flat_map(|device| &mut device.ports) {
        if port.counters.get().is_some_and(Tally::has_blanks) {
            port.counters = Value::NotRead;
        }
    }
}

pub fn phy(sample: &Sample, coder: &Coder) -> Value<Box<Phy>> {
    if sample.has & PHYSICAL == 0 {
        return Value::NotRead;
    }
    let text = |column| coder.texts.of(sample, column);
    let unit = coder.units.of_light();
    let codes = [Column::Blame, Column::LocalReason, Column::RemoteReason];
    let codes @ [blame, local_reason, remote_reason] =
        codes.map(|column| sample.get(column).unwrap_or(0) as u8);
    let mut phy = Phy {
        fec: text(Column::Fec).and_then(fec),
        raw_ber: sample.real(Column::RawBer),
        effective_ber: sample.real(Column::EffectiveBer),
        symbol_ber: sample.real(Column::SymbolBer),
        minutes_counted: sample.real(Column::TimeCounted).map(|it| coder.units.minutes(it)),
        serial: text(Column::Serial).filter(|it| values::is_serial(it)).map(str::to_owned),
        part: text(Column::Part).filter(|it| values::is_serial(it)).map(str::to_owned),
        temperature_c: sample.real(Column::Temperature).filter(|it| *it != 0.0 && *it > -100.0),
        rx_power_dbm: light(sample, Column::Rx0.to(Column::Rx7), unit).unwrap_or_default(),
        tx_power_dbm: light(sample, Column::Tx0.to(Column::Tx7), unit).unwrap_or_default(),
        fec_histogram: Column::Bin0
            .to(Column::Bin15)
            .iter()
            .map_while(|it| sample.get(*it))
            .collect(),
        last_down: (codes != [0; 3]).then_some(LinkDown { blame, local_reason, remote_reason }),
        ..Phy::default()
    };
    while phy.fec_histogram.pop_if(|blocks| *blocks == 0).is_some() {}
    let opcode = sample.get(Column::Opcode).and_then(|opcode| u32::try_from(opcode).ok());
    phy.opcode = opcode.filter(|opcode| !NO_STATUS.contains(opcode));
    // The firmware's messages are sentences.
    let message = text(Column::Message).filter(|it| it.contains(' '));
    phy.recommendation =
        message.filter(|_| opcode.is_none() || phy.opcode > Some(0)).map(Into::into);
    match [Column::RxLow, Column::RxHigh].map(|column| sample.real(column)) {
        // A module that measures no light leaves its thresholds at 0, and its lanes too.
        [Some(low), Some(high)] if low >= high => {
            phy.rx_power_dbm.clear();
            phy.tx_power_dbm.clear();
        }
        limits => {
            phy.rx_range_dbm = range(limits, unit);
            if phy.rx_range_dbm.is_none() {
                phy.unread.push("the module's limits of light".into());
            }
        }
    }
    Value::Read(Box::new(phy))
}

/// Limits that do not fit the unit of the lanes are unknown.
fn range([low, high]: [Option<f64>; 2], unit: Option<LightUnit>) -> Option<[f64; 2]> {
    let low = low?;
    let unit = unit.filter(|unit| low == 0.0 || *unit == units::of_lower_limit(low))?;
    Some([units::dbm(unit, low)?, units::dbm(unit, high?)?])
}

/// The limits go by the letters PLR, so words that do not settle that leave the mode unknown.
fn fec(text: &str) -> Option<String> {
    match values::count(text) {
        Some(code) => fec_name(code),
        None => (text.contains("PLR") || text.contains("FEC") || text.starts_with("RS"))
            .then(|| text.to_owned()),
    }
}

/// A module with more lanes than the link has is of two ports, and then all its lanes stand for each.
fn light(sample: &Sample, columns: &[Column], unit: Option<LightUnit>) -> Option<Vec<f64>> {
    let unit = unit?;
    let mut lanes = Vec::from_iter(columns.iter().map_while(|column| sample.real(*column)));
    let width = sample.get(Column::Width).filter(|lanes| *lanes > 1).unwrap_or(4) as usize;
    if lanes.iter().skip(width).all(|light| units::is_blank(*light)) {
        lanes.truncate(width);
    }
    // Copper has none, and is given as 0.
    let is_none = match unit == LightUnit::Dbm {
        true => lanes.iter().all(|it| *it == 0.0) && sample.real(Column::Temperature) <= Some(0.0),
        false => lanes.iter().all(|it| *it <= 0.0),
    };
    if is_none {
        return None;
    }
    lanes.into_iter().map(|light| units::dbm(unit, light)).collect()
}
