//! A cabling plan, in its author's words.

#[derive(Clone, Debug, PartialEq)]
pub struct PlannedCable {
    /// The row of the file, or of its sheet.
    pub line: usize,
    pub ends: [PlannedEnd; 2],
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PlannedEnd {
    pub device: String,
    pub port: String,
    /// Only fabvet's own lists have it.
    pub guid: Option<super::ids::Guid>,
    /// Such as "rack A05, U41".
    pub location: Option<String>,
}
