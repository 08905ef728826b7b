//! A port's physical layer and its module, as mlxlink, its registers or ibdiagnet give them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::limits::Limits;
use super::value::Value;

/// A lane below this has no light, as the unused lanes of a split cable have none.
pub const DARK_DBM: f64 = -30.0;
/// Fewer FEC blocks than this in the highest bins may be one burst, as at a link's training.
const LEAST_BLOCKS: f64 = 10.0;
/// A bin counts from this share of all blocks, so that time alone fills no higher one.
const TELLING_SHARE: f64 = 1e-11;
/// The firmware has no status to give, or is still working it out.
pub const NO_STATUS: [u32; 2] = [1023, 128];

/// A field is null where the tool did not give it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Phy {
    /// The adapter's name or PCI address. The tool's own output does not hold it.
    pub device: Option<String>,
    pub port: Option<u8>,
    /// Why the tool gave nothing.
    pub failure: Option<String>,
    /// The tool's words on each section of its report that it could not fill.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unread: Vec<String>,
    pub state: Option<String>,
    pub speed: Option<String>,
    pub fec: Option<String>,
    /// The firmware's status opcode, in which 0 is no issue, and its words.
    pub opcode: Option<u32>,
    pub recommendation: Option<String>,
    pub raw_ber: Option<f64>,
    pub effective_ber: Option<f64>,
    pub symbol_ber: Option<f64>,
    pub minutes_counted: Option<f64>,
    /// Since the counters were last cleared.
    pub link_downs: Option<u64>,
    pub recoveries: Option<u64>,
    pub serial: Option<String>,
    pub part: Option<String>,
    pub temperature_c: Option<f64>,
    pub rx_power_dbm: Vec<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tx_power_dbm: Vec<f64>,
    /// The module's own alarm limits.
    pub rx_range_dbm: Option<[f64; 2]>,
    /// port_llu_rx_icrc_error of the register PPCNT: ICRC errors alone.
    pub icrc_errors: Value<u64>,
    /// FEC blocks by the number of symbol errors that each had, from 0, up to the last that is not 0.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fec_histogram: Vec<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_down: Option<LinkDown>,
}

/// Why a link last went down, in the codes of the register PDDR.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LinkDown {
    /// 1 for this end, and 2 for the other.
    pub blame: u8,
    pub local_reason: u8,
    pub remote_reason: u8,
}

/// Too many FEC blocks have nearly as many symbol errors as can be corrected.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FecEdge {
    /// The share of blocks that have at least `errors`, and its limit.
    pub share: f64,
    pub limit: f64,
    pub errors: u8,
    pub correctable: u8,
}

/// Some tools cut a serial short, so one that begins with the other is the same module's.
pub fn is_other_module(serial: &str, other: &str) -> bool {
    !serial.starts_with(other) && !other.starts_with(serial)
}

impl Phy {
    /// None where it does not say.
    pub fn is_active(&self) -> Option<bool> {
        self.state.as_ref().map(|state| state.eq_ignore_ascii_case("active"))
    }

    /// In one block: a Reed-Solomon code RS(n,k) corrects (n - k) / 2.
    pub fn correctable_symbols(&self) -> Option<u8> {
        let numbers = self.fec.as_ref()?.split(|it: char| !it.is_ascii_digit());
        let mut numbers = numbers.filter_map(|it| it.parse::<u16>().ok()).filter(|it| *it > 200);
        let parity = numbers.next()?.checked_sub(numbers.next()?)?;
        u8::try_from(parity / 2).ok().filter(|symbols| *symbols > 1)
    }

    fn fec_blocks_from(&self, bin: usize) -> f64 {
        self.fec_histogram.iter().skip(bin).map(|blocks| *blocks as f64).sum()
    }

    /// The most symbol errors that its FEC blocks have with any regularity.
    pub fn deepest_fec_bin(&self) -> Option<usize> {
        let least = LEAST_BLOCKS.max(TELLING_SHARE * self.fec_blocks_from(0));
        let mut blocks = 0.0;
        self.fec_histogram.iter().rposition(|own| {
            blocks += *own as f64;
            blocks >= least
        })
    }

    /// The edge is the last fifth of the bins. A link that sends failed blocks again (PLR) is built to
    /// run closer to it.
    pub fn fec_edge(&self, limits: &Limits) -> Option<FecEdge> {
        let correctable = self.correctable_symbols()?;
        let errors = correctable - correctable / 5;
        let blocks = self.fec_blocks_from(errors.into());
        let share = blocks / self.fec_blocks_from(0);
        let is_resent = self.fec.as_ref()?.contains("PLR");
        let limit = if is_resent { limits.fec_edge_resent_share } else { limits.fec_edge_share };
        let is_settled = self.minutes_counted.is_none_or(|minutes| minutes >= limits.ber_minutes);
        (is_settled && blocks >= LEAST_BLOCKS && share >= limit).then_some(FecEdge {
            share,
            limit,
            errors,
            correctable,
        })
    }

    pub fn has_error_rates(&self) -> bool {
        self.effective_ber.or(self.symbol_ber).is_some()
    }

    /// A copper cable has neither a temperature nor light, but its serial shows that it was read.
    pub fn has_module(&self) -> bool {
        self.temperature_c.is_some() || self.serial.is_some()
    }

    /// Its module measures light, and which of its lanes are this port's is not known.
    pub fn lacks_light(&self) -> bool {
        self.rx_range_dbm.is_some() && self.rx_power_dbm.is_empty()
    }

    pub fn has_status(&self) -> bool {
        self.opcode.is_some() || self.state.is_some() || self.advises() || self.sees_no_issue()
    }

    /// The firmware's words name a problem. They stand where grep has dropped its opcode.
    pub fn advises(&self) -> bool {
        const NO_STATUS: [&str; 2] = ["not available", "troubleshooting in process"];
        let words = self.recommendation.as_ref().map(|words| words.to_lowercase());
        words.is_some_and(|words| !NO_STATUS.iter().any(|none| words.contains(none)))
            && !self.sees_no_issue()
    }

    fn sees_no_issue(&self) -> bool {
        self.recommendation.as_ref().is_some_and(|it| it.to_lowercase().starts_with("no issue"))
    }
}

/// By PDDR's codes. The limits go by the letters PLR, as in mlxlink's names, so a code of which that
/// is not known has no name.
pub fn fec_name(code: u64) -> Option<String> {
    Some(match code {
        0 => "No FEC".into(),
        1 => "Firecode".into(),
        2 => "RS(528,514)".into(),
        3 => "RS(271,257)".into(),
        7 => "RS(544,514)".into(),
        9 => "RS(272,257)".into(),
        12 => "RS(544,514) + PLR".into(),
        13 => "RS(271,257) + PLR".into(),
        14 => "RS(272,257) + PLR".into(),
        5 | 8 | 11 | 15..=18 => format!("mode {code} + PLR"),
        4 | 6 | 10 => format!("mode {code}"),
        _ => return None,
    })
}
