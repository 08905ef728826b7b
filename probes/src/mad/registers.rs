//! The registers of a port's physical layer, under mstflint's names. A test holds each field's place
//! against mstflint's tables.
//!
//! PPCNT has a bit, `clr`, that clears the counters even in a Get. No field here covers it.

use super::fields::{Field, field};

/// Where a register starts in its attribute, after the word that numbers the block.
pub const START: usize = 4;
/// Where a page or a group of counters starts in its register.
pub const PAGE_START: usize = 8;

/// Every request that can be made: a page of PDDR, a group of PPCNT, PMLP or PLIB.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Register {
    Operation,
    Troubleshooting,
    Module,
    LinkDown,
    ErrorRates,
    FecHistogram,
    Packets,
    /// Which of its module's lanes a port has.
    Lanes,
    /// The InfiniBand number of a switch's local port.
    Numbering,
}

/// A port as its registers know it, which is not by its InfiniBand number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PortIndex {
    pub local_port: u16,
    /// From 1, on an adapter whose port is made of planes. 0 is the whole port.
    pub plane: u8,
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
pub const LOCAL_PORT_HIGH: Field = word("lp_msb", 0, 12, 2);
/// Of PDDR and PMLP.
pub const PLANE: Field = word("plane_ind", 0, 8, 4);
pub const COUNTED_PLANE: Field = word("plane_ind", 4, 8, 4);
pub const GROUP: Field = word("grp", 0, 0, 6);
pub const PAGE: Field = word("page_select", 4, 0, 8);

pub const IB_PORT: Field = word("ib_port", 0, 0, 10);

pub const WIDTH: Field = word("width", 0, 0, 8);
/// Unless it is set, a lane receives on the module's lane on which it sends.
pub const HAS_RX_LANES: Field = word("rxtx", 0, 31, 1);

pub const fn tx_lane(lane: usize) -> Field {
    word("tx_lane", 4 + 4 * lane, 16, 4)
}

pub const fn rx_lane(lane: usize) -> Field {
    word("rx_lane", 4 + 4 * lane, 24, 4)
}

/// From PMLP: the module's lane on which each of the port's lanes receives.
pub fn module_lanes(page: &[u8]) -> impl Iterator<Item = usize> {
    let field = if HAS_RX_LANES.get(page) == 1 { rx_lane } else { tx_lane };
    let width = RX_POWER.len().min(WIDTH.get(page) as usize);
    (0..width).map(move |lane| field(lane).get(page) as usize)
}

/// The same for the lanes on which they send.
pub fn sending_lanes(page: &[u8]) -> impl Iterator<Item = usize> {
    let width = TX_POWER.len().min(WIDTH.get(page) as usize);
    (0..width).map(move |lane| tx_lane(lane).get(page) as usize)
}

pub const FEC_MODE: Field = word("fec_mode_active", 0x1c, 16, 16);

pub const STATUS_OPCODE: Field = word("status_opcode", 0x4, 0, 16);
pub const STATUS_MESSAGE: Text = Text { name: "status_message", byte: 0xc, bytes: 200 };

pub const CABLE_TYPE: Field = word("cable_type", 0x4, 28, 4);
pub const PART: Text = Text { name: "vendor_pn", byte: 0x24, bytes: 16 };
pub const SERIAL: Text = Text { name: "vendor_sn", byte: 0x3c, bytes: 16 };
/// Signed, in 256ths of a degree Celsius.
pub const TEMPERATURE: Field = word("temperature", 0x4c, 16, 16);
/// By the module's lanes, which several ports can share. Signed, in whole dBm, as are the thresholds.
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
pub const TX_POWER: [Field; 8] = [
    word("tx_power_lane0", 0x60, 16, 16),
    word("tx_power_lane1", 0x60, 0, 16),
    word("tx_power_lane2", 0x64, 16, 16),
    word("tx_power_lane3", 0x64, 0, 16),
    word("tx_power_lane4", 0x68, 16, 16),
    word("tx_power_lane5", 0x68, 0, 16),
    word("tx_power_lane6", 0x6c, 16, 16),
    word("tx_power_lane7", 0x6c, 0, 16),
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
    /// Those that are read of each port.
    pub const ALL: [Self; 8] = [
        Self::Operation,
        Self::Troubleshooting,
        Self::Module,
        Self::LinkDown,
        Self::ErrorRates,
        Self::FecHistogram,
        Self::Packets,
        Self::Lanes,
    ];
    pub const PDDR: u16 = 0x5031;
    pub const PPCNT: u16 = 0x5008;
    pub const PMLP: u16 = 0x5002;
    pub const PLIB: u16 = 0x500a;

    pub fn id(self) -> u16 {
        match self {
            Self::Operation | Self::Troubleshooting | Self::Module | Self::LinkDown => Self::PDDR,
            Self::ErrorRates | Self::FecHistogram | Self::Packets => Self::PPCNT,
            Self::Lanes => Self::PMLP,
            Self::Numbering => Self::PLIB,
        }
    }

    /// The field that chooses this part of its register, and its value. None for a whole register.
    pub fn selector(self) -> Option<(Field, u64)> {
        match self {
            Self::Operation => Some((PAGE, 0)),
            Self::Troubleshooting => Some((PAGE, 1)),
            Self::Module => Some((PAGE, 3)),
            Self::LinkDown => Some((PAGE, 6)),
            Self::ErrorRates => Some((GROUP, 0x16)),
            Self::FecHistogram => Some((GROUP, 0x23)),
            Self::Packets => Some((GROUP, 0x25)),
            Self::Lanes | Self::Numbering => None,
        }
    }

    pub fn plane(self) -> Field {
        if self.id() == Self::PPCNT { COUNTED_PLANE } else { PLANE }
    }

    pub(super) fn select(self, port: PortIndex, register: &mut [u8]) {
        let [high, low] = port.local_port.to_be_bytes();
        for (field, value) in
            [(LOCAL_PORT, low), (LOCAL_PORT_HIGH, high), (self.plane(), port.plane)]
        {
            field.set(register, value.into());
        }
        if let Some((field, value)) = self.selector() {
            field.set(register, value);
        }
    }

    /// The page in an answer. None if the answer is about another part.
    pub fn page(self, attribute: &[u8]) -> Option<&[u8]> {
        let register = attribute.get(START..)?;
        let Some((selector, value)) = self.selector() else { return Some(register) };
        register.get(PAGE_START..).filter(|_| selector.get(register) == value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mad::Get;

    #[test]
    fn no_request_for_a_register_is_a_set_or_has_clr() {
        for register in Register::ALL.into_iter().chain([Register::Numbering]) {
            for local_port in 0..=u16::MAX {
                let port = PortIndex { local_port, plane: local_port as u8 };
                let get = Get::register(register, port, u16::MAX, u64::MAX);
                assert_eq!((get.bytes()[3], get.bytes()[40]), (1, 0), "{register:?} {port:?}");
            }
        }
    }

    #[test]
    fn the_guard_before_the_wire_stops_a_set_and_a_clear() {
        let with = |place: usize, byte| {
            let port = PortIndex { local_port: 1, plane: 0 };
            let mut bytes = *Get::register(Register::Packets, port, 1, 0).bytes();
            bytes[place] = byte;
            crate::mad::changes_nothing(&bytes)
        };
        assert_eq!([with(3, 1), with(3, 2), with(40, 0x80)], [true, false, false]);
    }

    #[test]
    fn a_request_has_these_bytes() {
        let get = Get::register(
            Register::Packets,
            PortIndex { local_port: 256 + 33, plane: 0 },
            7,
            0x1122,
        );
        let header =
            [1, 0x0a, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0x51, 0, 0, 0, 0, 0x50, 8];
        let rest = [0, 0, 0, 0, 0, 0, 0x11, 0x22, 0, 0, 0, 0, 0, 33, 0x10, 0x25];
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
