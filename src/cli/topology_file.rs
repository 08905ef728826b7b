//! The options and steps that `topology`, `bringup` and `demo` share: read the previous file,
//! update it, and decide whether the result may be written.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};

use crate::fabric::Fabric;
use crate::model::finding::{Finding, Severity};
use crate::model::hostlist::Hostlist;
use crate::model::rules;
use crate::model::settings::LARGEST_BLOCK;
use crate::report::{Report, TopologyOutcome};
use crate::slurm::naming::{self, Pattern};
use crate::slurm::update::{self, NoUpdate, Options, Update};
use crate::slurm::version::Version;
use crate::slurm::{File, parse};
use crate::store::lock::Lock;
use crate::{health, import, store};

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Topology")]
pub struct TopologyOptions {
    /// Update this topology.yaml [default: the output file]
    #[arg(long, value_name = "FILE")]
    previous: Option<PathBuf>,
    /// Allow moving nodes, changing sizes or the default, and replacing an unreadable file
    #[arg(long)]
    accept_changes: bool,
    /// Nodes in a full block [default: the previous file's, else 18 for GB200 and GB300]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(LARGEST_BLOCK)))]
    block_size: Option<u32>,
    /// Place nodes whose domain cannot be read, or name a new block
    #[arg(long, value_name = "BLOCK=HOSTLIST", value_parser = assignment)]
    assign: Vec<(String, Hostlist)>,
    /// Remove these nodes from the file
    #[arg(long, value_name = "HOSTLIST")]
    remove: Vec<Hostlist>,
    /// Take over a topology that fabvet did not write
    #[arg(long, value_name = "NAME")]
    adopt: Vec<String>,
    /// Make this topology the cluster's default
    #[arg(long, value_name = "NAME")]
    default_topology: Option<String>,
    /// Higher block sizes, such as 36,72. Blocks are then ordered by InfiniBand locality, and padded
    #[arg(long, value_name = "SIZES", value_delimiter = ',', value_parser = clap::value_parser!(u32).range(1..))]
    levels: Option<Vec<u32>>,
    /// Add empty blocks for racks that are not yet online, such as 'block[05-08]'
    #[arg(long, value_name = "NAMES", value_parser = names)]
    placeholder: Vec<Vec<String>>,
    /// Keep nodes in a block beyond its size. It is not degraded while they are away
    #[arg(long, value_name = "BLOCK=HOSTLIST", value_parser = assignment)]
    spare: Vec<(String, Hostlist)>,
    /// Name new blocks by number, or by their hosts' common {prefix} [default: block{nn}]
    #[arg(long, value_name = "PATTERN")]
    block_name: Option<Pattern>,
    /// Write what this release loads, which before 25.05 is a topology.conf [default: the newest]
    #[arg(long, value_name = "VERSION")]
    slurm_version: Option<Version>,
}

fn names(text: &str) -> Result<Vec<String>, String> {
    crate::model::hostlist::expand(text)?
        .iter()
        .take(1 << 15)
        .map(|name| naming::check(name))
        .collect()
}

fn assignment(text: &str) -> Result<(String, Hostlist), String> {
    let (name, nodes) = text.split_once('=').ok_or("give BLOCK=HOSTLIST")?;
    Ok((naming::check(name)?, nodes.parse()?))
}

/// The report, and the file's text or why there is none.
pub struct Outcome {
    pub report: Report,
    pub text: Result<String, Withheld>,
    /// From the previous file to the new one, whether or not that may be written.
    pub difference: Option<String>,
}

pub enum Withheld {
    /// No domain and no subnet.
    Nothing(String),
    /// The report says why.
    Refused,
}

impl TopologyOptions {
    /// The previous file's text as far as it can be read, and its content or why that cannot.
    fn previous(&self, output: Option<&Path>, simulated: bool) -> (String, Result<File>) {
        let named = self.previous.as_deref();
        let Some(path) = named.or(output.filter(|path| !store::is_special(path))) else {
            return (String::new(), Ok(File::default()));
        };
        let (text, file) = match store::read(path, store::SMALL).map(import::text::decode) {
            // An output file that is absent or empty has nothing to lose.
            Err(error) if error.kind() == io::ErrorKind::NotFound && named.is_none() => {
                (String::new(), Ok(File::default()))
            }
            Err(error) => (String::new(), Err(error.into())),
            Ok(text) if text.trim().is_empty() && named.is_none() => (text, Ok(File::default())),
            Ok(text) if text.trim().is_empty() => (text, Err(anyhow!("line 1: the file is empty"))),
            Ok(text) => {
                let file = parse::parse(&text, &self.adopt).map_err(anyhow::Error::from);
                (text, file)
            }
        };
        let alike = |file: File| {
            ensure!(
                file.simulated == simulated || file.topologies.is_empty(),
                "of the previous file and these readings, one is SIMULATED and the other is not"
            );
            Ok(file)
        };
        (text, file.and_then(alike).map_err(|error| anyhow!("{}: {error}", path.display())))
    }

    fn is_old_slurm(&self) -> bool {
        self.slurm_version.unwrap_or_default() < Version::YAML
    }

    pub fn file_name(&self) -> &'static str {
        if self.is_old_slurm() { "topology.conf" } else { "topology.yaml" }
    }

    /// Refuses a file that this release would not read.
    pub fn check(&self, output: Option<&Path>) -> Result<()> {
        match output.filter(|path| {
            self.is_old_slurm() && path.extension().is_some_and(|end| end == "yaml" || end == "yml")
        }) {
            Some(path) => {
                bail!("{}: Slurm before {} reads only topology.conf", path.display(), Version::YAML)
            }
            None => Ok(()),
        }
    }

    fn options(&self, output: Option<&Path>) -> Options {
        let sets = |list: &[(String, Hostlist)]| {
            list.iter()
                .map(|(name, nodes)| (name.clone(), nodes.0.iter().cloned().collect()))
                .collect()
        };
        Options {
            block_size: self.block_size,
            assign: sets(&self.assign),
            remove: self.remove.iter().flat_map(|nodes| nodes.0.iter().cloned()).collect(),
            adopt: self.adopt.clone(),
            default: self.default_topology.clone(),
            levels: self.levels.clone(),
            placeholders: self.placeholder.concat(),
            spares: sets(&self.spare),
            pattern: self.block_name.clone().unwrap_or_default(),
            version: self.slurm_version.unwrap_or_default(),
            conf: self.is_old_slurm()
                || output.is_some_and(|path| path.extension().is_some_and(|end| end == "conf")),
        }
    }

    /// Judges the fabric and updates the file that `output` holds, or the one given as previous.
    pub fn apply(&self, fabric: &Fabric, found: health::Verdict, output: Option<&Path>) -> Outcome {
        let mut verdict = health::conclude(fabric, health::EVERYTHING, found);
        let mut changes = Vec::new();
        let (old_text, previous) = self.previous(output, fabric.snapshot.simulated);
        let mend = previous.is_err().then_some(
            "Mend the previous file. --accept-changes replaces it with only what this run read.",
        );
        let previous = previous.unwrap_or_else(|error| {
            changes.push(format!("the previous file is replaced: {error}"));
            File::default()
        });
        let refuse = |verdict: &mut health::Verdict, why: String, action: Option<&str>| {
            let finding =
                Finding::new(&rules::NOT_WRITTEN, Severity::Unknown, format!("not written: {why}"));
            let finding = finding.action(action.unwrap_or(rules::NOT_WRITTEN.action));
            verdict.add_late(finding.saw("topology", why, "only additions"), fabric);
        };
        let (mut outcome, mut blocks, mut difference) =
            (TopologyOutcome::default(), Vec::new(), None);
        let text = match update::update(fabric, &mut verdict, &previous, &self.options(output)) {
            Err(nothing @ NoUpdate::NothingToWrite) => Err(Withheld::Nothing(nothing.to_string())),
            Err(error) => {
                refuse(
                    &mut verdict,
                    error.to_string(),
                    Some("Mend the previous file or the options, and run again."),
                );
                Err(Withheld::Refused)
            }
            Ok(Update {
                text,
                blocks: health,
                changes: more,
                unplaced,
                drain,
                partitions,
                slurm_conf,
            }) => {
                changes.extend(more);
                difference = Some(diff(&old_text, &text));
                let written = changes.is_empty() || self.accept_changes;
                if !written {
                    refuse(&mut verdict, changes.join("; "), mend);
                }
                (outcome, blocks) = (
                    TopologyOutcome { written, changes, unplaced, drain, partitions, slurm_conf },
                    health,
                );
                if written { Ok(text) } else { Err(Withheld::Refused) }
            }
        };
        Outcome {
            report: Report { blocks, topology: Some(outcome), ..Report::new(fabric, verdict) },
            text,
            difference,
        }
    }
}

/// Without comments, which change at every run.
fn diff(old: &str, new: &str) -> String {
    let content = |text: &str| -> String {
        let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
        lines.map(|line| crate::model::text::printable(line) + "\n").collect()
    };
    let (old, new) = (content(old), content(new));
    similar::TextDiff::from_lines(&old, &new)
        .unified_diff()
        .context_radius(1)
        .header("previous", "proposed")
        .to_string()
}

/// Held from reading the previous file until the new one is in its place.
pub fn lock(output: &Path) -> Result<Option<Lock>> {
    let lock = (!store::is_special(output)).then(|| Lock::for_updating(output)).transpose();
    lock.map_err(|error| anyhow!("cannot write {}: {error}", output.display()))
}
