//! A release of Slurm, and what it can load.

use std::fmt;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Version(u8, u8);

impl Version {
    /// It brought topology.yaml, and short and empty blocks.
    pub const YAML: Self = Self(25, 5);
    /// It brought BlockSizes.
    pub const BLOCKS: Self = Self(24, 5);
}

impl Default for Version {
    fn default() -> Self {
        Self(26, 5)
    }
}

impl FromStr for Version {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut parts =
            text.rsplit(' ').next().unwrap_or_default().split('.').map(|part| part.parse().ok());
        let version = parts
            .next()
            .flatten()
            .zip(parts.next().flatten())
            .filter(|(_, month)| (1..=12).contains(month));
        version
            .map(|(year, month)| Self(year, month))
            .ok_or_else(|| "give a release such as 24.11 or 25.05.3".into())
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:02}", self.0, self.1)
    }
}
