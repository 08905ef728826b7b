//! Reads this node's IMEX: its list, its channels, its service and its domain's state.

use std::fs;
use std::path::Path;
use std::time::Duration;

use super::attribute::outcome;
use super::program::{self, Ended};
use crate::import::imex::{CHANNELS, is_unconfigured, status};
use crate::model::imex::{Imex, ImexStatus};
use crate::model::value::Value;

const TOOL: &str = "nvidia-imex-ctl";

/// None if it is not installed.
pub fn read(root: &Path, deadline: Duration) -> Option<Imex> {
    let folder = root.join("etc/nvidia-imex");
    let config = fs::read_to_string(folder.join("config.cfg")).unwrap_or_default();
    let named = config.lines().find_map(|line| line.trim().strip_prefix("IMEX_NODE_CONFIG_FILE="));
    let list = named.map_or(folder.join("nodes_config.cfg"), |path| {
        root.join(path.trim().trim_start_matches('/'))
    });
    let offered = outcome(fs::read_to_string(root.join("proc/devices")))
        .map(|devices| devices.contains(CHANNELS));
    let channels = match offered {
        Value::Read(true) => Value::Read(
            fabvet_probes::sysfs::Dir::new(root.join("dev").join(CHANNELS))
                .names()
                .unwrap_or_default(),
        ),
        Value::Read(false) => Value::Unsupported,
        _ => Value::NotRead,
    };
    folder.is_dir().then(|| Imex {
        node_list: outcome(fs::read_to_string(list)).map(|text| list_entries(&text)),
        channels,
        service: program::service_state("nvidia-imex.service").map_or(Value::NotRead, Value::Read),
        status: program::find(TOOL)
            .filter(|_| !config.lines().any(|line| line.trim() == "IMEX_CMD_ENABLED=0"))
            .map_or(Value::NotRead, |_| ask_the_domain(deadline)),
    })
}

fn list_entries(text: &str) -> Vec<String> {
    text.lines()
        .filter_map(|line| line.split('#').next()?.split_whitespace().next())
        .map(String::from)
        .collect()
}

/// The tool asks every node, and can hang.
fn ask_the_domain(deadline: Duration) -> Value<ImexStatus> {
    let Ended { out, failure } = match program::run(TOOL, &["-N"], deadline) {
        Ok(ended) => ended,
        Err(why) => return Value::Unreadable(why.to_string()),
    };
    let failure = failure.map(|failure| failure.to_string());
    match status(&out) {
        Ok(status) => Value::Read(status),
        Err(_) if is_unconfigured(&out) || failure.as_deref().is_some_and(is_unconfigured) => {
            Value::Unsupported
        }
        Err(error) => Value::Unreadable(failure.unwrap_or_else(|| format!("{TOOL}: {error}"))),
    }
}
