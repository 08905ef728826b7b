//! What to do about a finding: words, and then the commands that they lead to. The two are kept apart, so
//! that each command can stand on a line of its own, and no outside text can pass for one.

use serde::Serialize;

/// In a command, these stand for the finding's nodes, and for all those of their racks.
pub const NODES: &str = "--nodes NODES";
pub const RACK: &str = "--nodes RACK";
/// This stands for the finding's port, where it has one port of one node.
pub const DEVICE: &str = "--device PORT";

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct NextStep {
    pub action: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub commands: Vec<String>,
}

/// In our own text, each line after the first is a command.
impl From<&'static str> for NextStep {
    fn from(text: &'static str) -> Self {
        let mut lines = text.lines().map(String::from);
        Self { action: lines.next().unwrap_or_default(), commands: lines.collect() }
    }
}

impl From<String> for NextStep {
    fn from(action: String) -> Self {
        Self { action, commands: Vec::new() }
    }
}

impl NextStep {
    pub fn new(action: impl Into<Self>) -> Self {
        action.into()
    }

    pub fn run(mut self, command: String) -> Self {
        self.commands.push(command);
        self
    }

    pub fn then(mut self, more: impl Into<Self>) -> Self {
        let Self { action, commands } = more.into();
        self.action = format!("{} {}", self.action, action.trim_start()).trim().to_owned();
        self.commands.extend(commands);
        self
    }

    /// For a cell of a table.
    pub fn in_a_line(self) -> String {
        if self.commands.is_empty() {
            return self.action;
        }
        format!("{} Run: {}", self.action, self.commands.join(" ; "))
    }
}
