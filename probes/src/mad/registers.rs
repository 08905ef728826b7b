//! The registers of a port's physical layer, under mstflint's names. A test holds each field's place
//! against mstflint's tables.
//!
//! PPCNT has a bit, `clr`, that clears the counters even in a Get. No field here covers it.

use super::fields::{Field, field};

/// Where a register starts in its attribute, after the word that numbers the block.
pub const START: usize = 4;
/// Where a page or a group of counters starts in its register.
pub const PAGE_START: usize = 8;
/// The value of `pnat` by which a port goes by its InfiniBand number.
const BY_IB_NUMBER: u64 = 1;

/// Every request that can be made: a page of PDDR, or a group of PPCNT.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Register {
    Operation,
    Troubleshooting,
    Module,
    LinkDown,
    ErrorRates,
    FecHistogram,
    Packets,
}

/// As mstflint's tables give a field: the byte of its word, and its lowest bit within that word.
const fn word(name: &'static str, byte: usize, bit: usize, bits: u32) -> Field {
    field(name, 8 * byte + 32 - bit - bits as usize, bits)
}

/// Two words, whose names end in `_high` and `_low`.
const fn long(name: &'static str, byte: usize) -> Field {
    field(name, 8 * byte, 64)
}

/// Of GeneralInfo: the device gives its registers to this class.
pub const OFFERS_REGISTERS: Field = word("access_register", 0x80, 20, 1);

pub const LOCAL_PORT: Field = word("local_port", 0, 16, 8);
pub const PORT_NUMBERING: Field = word("pnat", 0, 14, 2);
pub const GROUP: Field = word("grp", 0, 0, 6);
pub const PAGE: Field = word("page_select", 4, 0, 8);

pub const FEC_MODE: Field = word("fec_mode_active", 0x1c, 16, 16);

pub const STATUS_OPCODE: Field = word("status_opcode", 0x4, 0, 16);
pub const STATUS_MESSAGE: Text = Text { name: "status_message", byte: 0xc, bytes: 200 };

pub const CABLE_TYPE: Field = word("cable_type", 0x4, 28, 4);
pub const PART: Text = Text { name: "vendor_pn", byte: 0x24, bytes: 16 };
pub const SERIAL: Text = Text { name: "vendor_sn", byte: 0x3c, bytes: 16 };
/// Signed, in 256ths of a degree Celsius.
pub const TEMPERATURE: Field = word("temperature", 0x4c, 16, 16);
/// Signed, in whole dBm, as are the two thresholds.
pub const RX_POWER: [Field; 8] = [
    word("rx_power_lane0", 0x50, 16, 16),
    word("rx_power_lane1", 0x50, 0, 16),
    word("rx_power_lane2", 0x54, 16, 16),
    word("rx_power_lane3", 0x54, 0, 16),
    word("rx_power_lane4", 0x58, 16, 16),
    word("rx_power_lane5", 0x58, 0, 16),
    word("rx_power_lane6", 0x5c, 16, 16),
    word("rx_power_lane7", 0x5c, 0, 16),
];
pub const RX_POWER_HIGH: Field = word("rx_power_high_th", 0x88, 16, 16);
pub const RX_POWER_LOW: Field = word("rx_power_low_th", 0x88, 0, 16);

pub const DOWN_BLAME: Field = word("down_blame", 0, 0, 4);
pub const LOCAL_REASON: Field = word("local_reason_opcode", 0x4, 0, 8);
pub const REMOTE_REASON: Field = word("remote_reason_opcode", 0x8, 0, 8);

pub const MILLISECONDS_COUNTED: Field = long("time_since_last_clear", 0);
pub const RAW_BER: Ber = ber("raw_ber_coef", "raw_ber_magnitude", 0x60);
pub const EFFECTIVE_BER: Ber = ber("effective_ber_coef", "effective_ber_magnitude", 0x64);
pub const SYMBOL_BER: Ber = ber("symbol_ber_coef", "symbol_ber_magnitude", 0x68);

pub const HISTOGRAM_BINS: usize = 21;

/// Counts the FEC blocks that had this many symbol errors.
pub const fn histogram_bin(errors: usize) -> Field {
    long("hist", 8 * errors)
}

pub const ICRC_ERRORS: Field = long("port_llu_rx_icrc_error", 0x60);

#[derive(Clone, Copy)]
pub struct Text {
    pub name: &'static str,
    pub byte: usize,
    pub bytes: usize,
}

impl Text {
    /// None if it is blank.
    pub fn get(self, page: &[u8]) -> Option<String> {
        let bytes = page.get(self.byte..self.byte + self.bytes)?.split(|byte| *byte == 0).next()?;
        Some(String::from_utf8_lossy(bytes).trim().to_owned()).filter(|text| !text.is_empty())
    }
}

/// A bit error rate: the coefficient, times ten to minus the magnitude.
#[derive(Clone, Copy)]
pub struct Ber {
    pub coefficient: Field,
    pub magnitude: Field,
}

const fn ber(coefficient: &'static str, magnitude: &'static str, byte: usize) -> Ber {
    Ber { coefficient: word(coefficient, byte, 0, 4), magnitude: word(magnitude, byte, 8, 8) }
}

impl Ber {
    /// Firmware that does not give a rate leaves both parts at 0. No error at all is 15e-255.
    pub fn get(self, page: &[u8]) -> Option<f64> {
        let magnitude = Some(self.magnitude.get(page)).filter(|magnitude| *magnitude > 0)?;
        format!("{}e-{magnitude}", self.coefficient.get(page)).parse().ok()
    }
}

impl Register {
    pub const ALL: [Self; 7] = [
        Self::Operation,
        Self::Troubleshooting,
        Self::Module,
        Self::LinkDown,
        Self::ErrorRates,
        Self::FecHistogram,
        Self::Packets,
    ];
    pub const PDDR: u16 = 0x5031;
    pub const PPCNT: u16 = 0x5008;

    pub fn id(self) -> u16 {
        match self {
            Self::Operation | Self::Troubleshooting | Self::Module | Self::LinkDown => Self::PDDR,
            Self::ErrorRates | Self::FecHistogram | Self::Packets => Self::PPCNT,
        }
    }

    /// The field that chooses this part of its register, and its value.
    pub fn selector(self) -> (Field, u64) {
        match self {
            Self::Operation => (PAGE, 0),
            Self::Troubleshooting => (PAGE, 1),
            Self::Module => (PAGE, 3),
            Self::LinkDown => (PAGE, 6),
            Self::ErrorRates => (GROUP, 0x16),
            Self::FecHistogram => (GROUP, 0x23),
            Self::Packets => (GROUP, 0x25),
        }
    }

    pub(super) fn select(self, port: u8, register: &mut [u8]) {
        let fields = [(LOCAL_PORT, port.into()), (PORT_NUMBERING, BY_IB_NUMBER), self.selector()];
        for (field, value) in fields {
            field.set(register, value);
        }
    }

    /// The page in an answer. None if the answer is about another part.
    pub fn page(self, attribute: &[u8]) -> Option<&[u8]> {
        let register = attribute.get(START..)?;
        let (selector, value) = self.selector();
        register.get(PAGE_START..).filter(|_| selector.get(register) == value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mad::Get;

    #[test]
    fn no_request_for_a_register_is_a_set_or_has_clr() {
        for register in Register::ALL {
            for port in 0..=u8::MAX {
                let get = Get::register(register, port, u16::MAX, u64::MAX);
                assert_eq!((get.bytes()[3], get.bytes()[40]), (1, 0), "{register:?} {port}");
            }
        }
    }

    #[test]
    fn the_guard_before_the_wire_stops_a_set_and_a_clear() {
        let with = |place: usize, byte| {
            let mut bytes = *Get::register(Register::Packets, 1, 1, 0).bytes();
            bytes[place] = byte;
            crate::mad::changes_nothing(&bytes)
        };
        assert_eq!([with(3, 1), with(3, 2), with(40, 0x80)], [true, false, false]);
    }

    #[test]
    fn a_request_has_these_bytes() {
        let get = Get::register(Register::Packets, 33, 7, 0x1122);
        let header =
            [1, 0x0a, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0x51, 0, 0, 0, 0, 0x50, 8];
        let rest = [0, 0, 0, 0, 0, 0, 0x11, 0x22, 0, 0, 0, 0, 0, 33, 0x40, 0x25];
        assert_eq!(get.bytes()[..40], [&header[..], &rest].concat());
        assert_eq!(get.bytes()[40..], [0; 216]);
    }

    #[test]
    fn a_rate_that_the_firmware_leaves_out_is_unknown_and_not_zero() {
        let rate = |magnitude, coefficient| {
            let mut page = [0; 212];
            page[0x6a..0x6c].copy_from_slice(&[magnitude, coefficient]);
            SYMBOL_BER.get(&page)
        };
        assert_eq!([rate(0, 0), rate(255, 15), rate(12, 5)], [None, Some(1.5e-254), Some(5e-12)]);
    }
}
