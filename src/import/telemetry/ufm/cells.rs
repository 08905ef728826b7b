//! UFM's cells as the words of a sample.

use super::table::Texts;
use super::units::Units;
use crate::import::bounds;
use crate::import::telemetry::columns::{COUNTERS, Column};
use crate::import::telemetry::values::{self, Cells};
use crate::model::port::{PhysicalState, State};

/// By the bits of the register PDDR, from the lowest.
pub const SPEEDS: [&str; 9] = ["SDR", "DDR", "QDR", "FDR10", "FDR", "EDR", "HDR", "NDR", "XDR"];

#[derive(Default)]
pub struct Coder {
    pub texts: Texts,
    pub units: Units,
}

impl Coder {
    /// A count or a rate that makes no sense is a flaw. Any other such value is only unknown, since
    /// its words differ between versions.
    pub fn word(&mut self, column: Column, cells: &mut Cells) -> Option<u64> {
        let text = cells.text(column)?;
        if column.bit() & (COUNTERS | Column::Bin0.set_to(Column::Bin15)) != 0 {
            return cells.parsed(column, values::count);
        }
        if column.bit() & Column::RxLow.set_to(Column::Tx7) != 0 {
            return self.light(column, text);
        }
        match column {
            Column::PortGuid | Column::SystemGuid | Column::FarGuid => {
                cells.parsed(column, values::guid).map(|guid| guid.0)
            }
            Column::FarPort => cells.parsed(column, values::small).map(u64::from),
            Column::Lid | Column::Opcode => number(text),
            Column::State => state(text),
            Column::PhysicalState => physical_state(text),
            Column::Speed => speed(text),
            Column::Width => lanes(text),
            Column::RawBer | Column::EffectiveBer | Column::SymbolBer => {
                cells.parsed(column, values::error_rate).map(f64::to_bits)
            }
            Column::TimeCounted => {
                let (counted, _) = values::with_unit(text).filter(|(it, _)| *it >= 0.0)?;
                self.units.see_time_counted(counted);
                Some(counted.to_bits())
            }
            Column::Temperature => values::with_unit(text).map(|(celsius, _)| celsius.to_bits()),
            Column::Blame => Some(values::blame(text).into()),
            Column::LocalReason | Column::RemoteReason => Some(values::reason(text).into()),
            _ => bounds::DESCRIPTION.check(text.len(), 1).ok().map(|()| self.texts.number(text)),
        }
    }

    fn light(&mut self, column: Column, text: &str) -> Option<u64> {
        // Firmware gives -999 for what it cannot measure.
        let (light, unit) = values::with_unit(text).filter(|(light, _)| *light > -100.0)?;
        if column == Column::RxLow {
            self.units.see_lower_limit(light);
        } else if column != Column::RxHigh {
            self.units.see_lane(light, unit);
        }
        Some(light.to_bits())
    }
}

pub fn number(text: &str) -> Option<u64> {
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => values::count(text),
    }
}

/// PortInfo's code.
fn state(text: &str) -> Option<u64> {
    const WORDS: [(&str, u8); 5] = [("act", 4), ("dwn", 1), ("dow", 1), ("ini", 2), ("arm", 3)];
    let start = text.get(..3).unwrap_or_default();
    let word = WORDS.iter().find(|(word, _)| word.eq_ignore_ascii_case(start));
    let code = word.map(|(_, code)| *code).or_else(|| values::small(text))?;
    State::from_code(code).map(|_| code.into())
}

/// PortInfo's code.
fn physical_state(text: &str) -> Option<u64> {
    let code = values::small(text).or_else(|| {
        let state = PhysicalState::from_word(&text.replace([' ', '_'], ""))?;
        (1..=7).find(|code| PhysicalState::from_code(*code) == Some(state))
    })?;
    PhysicalState::from_code(code).map(|_| code.into())
}

/// Its place in `SPEEDS`.
fn speed(text: &str) -> Option<u64> {
    let place = match number(text) {
        Some(bit) => bit.is_power_of_two().then(|| bit.trailing_zeros() as usize),
        None => text
            .split(|c: char| !c.is_ascii_alphanumeric())
            .find_map(|word| SPEEDS.iter().position(|speed| speed.eq_ignore_ascii_case(word))),
    };
    place.filter(|place| *place < SPEEDS.len()).map(|place| place as u64)
}

/// `4x`, `IB_4x`, or PDDR's bit, which is the number of lanes.
fn lanes(text: &str) -> Option<u64> {
    let digits = text.trim_matches(|c: char| !c.is_ascii_digit());
    number(digits).filter(|lanes| [1, 2, 4, 8, 12].contains(lanes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_state_or_a_rate_is_the_same_in_words_and_in_numbers() {
        assert_eq!(["ACT", "Active", "4"].map(state), [Some(4); 3]);
        assert_eq!(["LinkUp", "Link Up", "5"].map(physical_state), [Some(5); 3]);
        assert_eq!(["NDR", "IB-NDR", "128"].map(speed), [Some(7); 3]);
        assert_eq!(["4x", "IB_4X", "4"].map(lanes), [Some(4); 3]);
        assert_eq!(["GDR", "2048", "3"].map(speed), [None; 3]);
    }
}
