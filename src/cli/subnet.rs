//! The options with which every command sweeps the subnet.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use super::read_text;
use crate::collect::origins::LocalPorts;
use crate::import::name_map;
use crate::model::settings::Settings;
use crate::model::snapshot::Snapshot;
use crate::run::Sweeps;

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Subnet")]
pub struct SubnetOptions {
    /// Also read the whole subnet, with management datagrams from this node
    #[arg(long)]
    pub sweep: bool,
    /// Never open a umad device
    #[arg(long)]
    no_mads: bool,
    /// Sweep from this adapter [default: one for each subnet that this node is on]
    #[arg(long, value_name = "DEVICE")]
    ca: Option<String>,
    /// Sweep from this port of the adapter
    #[arg(long, value_name = "N")]
    port: Option<u8>,
    /// Read the subnet's M_Key, in hex, from FILE
    #[arg(long, value_name = "FILE")]
    m_key_file: Option<PathBuf>,
    /// Name devices by the lines of FILE, each as 0xGUID "name"
    #[arg(long, value_name = "FILE")]
    node_name_map: Option<PathBuf>,
    /// Read every port of a switch, even when their sum shows no error
    #[arg(long)]
    pub all_ports: bool,
    /// The command sweeps without being asked, where it can.
    #[arg(skip)]
    pub if_possible: bool,
}

impl SubnetOptions {
    pub fn sweeper(&self, sysfs: Option<PathBuf>) -> Result<LocalPorts> {
        // The message never quotes the file, which holds a secret.
        let key = |path: &PathBuf| {
            let text = read_text(path)?.to_lowercase();
            let mut lines = text
                .lines()
                .map(str::trim)
                .filter(|line| !line.is_empty() && !line.starts_with('#'));
            let key = lines
                .next()
                .filter(|_| lines.next().is_none())
                .and_then(|line| u64::from_str_radix(line.trim_start_matches("0x"), 16).ok());
            key.with_context(|| {
                format!("{}: it must hold one M_Key, as up to 16 hex digits", path.display())
            })
        };
        let m_key = self.m_key_file.as_ref().map(key).transpose()?.unwrap_or(0);
        // A bad map is refused before the work starts.
        self.rename(&mut Snapshot::default())?;
        Ok(LocalPorts {
            sysfs,
            ca: self.ca.clone(),
            port: self.port,
            m_key,
            all_ports: self.all_ports,
        })
    }

    pub fn sweeps<'a>(&self, sweeper: &'a LocalPorts, settings: &Settings) -> Result<Sweeps<'a>> {
        Ok(match (self.no_mads || settings.no_mads, self.sweep) {
            (true, true) => bail!(
                "a sweep sends management datagrams, which --no-mads or the no_mads setting forbids"
            ),
            (false, true) => Sweeps::Always(sweeper),
            (false, false) if self.if_possible => Sweeps::IfPossible(sweeper),
            _ => Sweeps::Never,
        })
    }

    pub fn rename(&self, snapshot: &mut Snapshot) -> Result<()> {
        let Some(path) = &self.node_name_map else { return Ok(()) };
        let names =
            name_map::read(&read_text(path)?).with_context(|| path.display().to_string())?;
        for device in snapshot.subnets.iter_mut().flat_map(|subnet| &mut subnet.devices) {
            if let Some(name) = names.get(&device.guid) {
                device.description.clone_from(name);
            }
        }
        Ok(())
    }
}
