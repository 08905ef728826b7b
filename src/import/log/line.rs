//! What one line of NCCL, UCX or the kernel means, behind whatever prefix a launcher gave it.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use regex::Regex;

use crate::model::event::{Kind, Signature};

/// Every line that has a meaning holds one of these.
pub const WORDS: &str = "NCCL WARN|; OOB |Bootstrap ?: Using|ib_mlx5_log|UCX  [EW]|ost [cC]arrier|NVRM: |mlx5_core|Port module event|\
                         ut of memory|oom[-_]kill|Segmentation fault|: Killed|SIGKILL|SIGSEGV";

/// Words in lower case, and what they mean. The first that a line holds decides.
const PHRASES: [(&str, Kind); 35] = [
    ("got cqe with error", Kind::Flush),
    ("client reregist", Kind::Harmless),
    ("insufficient power on the pcie slot", Kind::Harmless),
    ("access_reg", Kind::Harmless),
    ("port active", Kind::Harmless),
    ("cable plugged", Kind::Harmless),
    ("port error", Kind::LinkLost),
    ("is down on", Kind::LinkLost),
    ("lost carrier", Kind::LinkLost),
    ("cable error", Kind::LinkLost),
    ("cable unplugged", Kind::LinkLost),
    (": link down", Kind::LinkLost),
    ("local work queue catastrophic", Kind::Completion),
    ("catastrophic", Kind::AdapterFatal),
    ("health compromised", Kind::AdapterFatal),
    ("fatal error", Kind::AdapterFatal),
    ("pci slot is unavailable", Kind::AdapterFatal),
    ("access violation", Kind::Access),
    ("remote access", Kind::Access),
    ("remote invalid request", Kind::Access),
    ("remote op", Kind::Access),
    ("transport retry count exceeded", Kind::Retry),
    ("local protection", Kind::Protection),
    ("wr flushed", Kind::Flush),
    ("rnr retry count exceeded", Kind::Completion),
    ("rx detect link mask", Kind::Nvlink),
    ("postrxdet", Kind::Nvlink),
    ("ibv_reg_mr", Kind::LockedMemory),
    ("out of memory", Kind::Died),
    ("oom-kill", Kind::Died),
    ("oom_kill", Kind::Died),
    ("segmentation fault", Kind::Died),
    (": killed", Kind::Died),
    ("sigkill", Kind::Died),
    ("sigsegv", Kind::Died),
];

pub enum Meaning {
    /// With whether UCX's next line may name the peer.
    Event(Signature, bool),
    /// NCCL's socket address, and its host.
    Address(String, String),
    /// That next line: its host, and the peer's LID or GID if it has one.
    QueuePair(Option<String>, Option<String>),
}

#[derive(Clone)]
pub struct Grammar {
    hosts: [Regex; 5],
    device: Regex,
    stamp: Regex,
    zone: TimeZone,
}

/// The word after a marker. NCCL's plugins leave out some blanks.
fn after<'a>(line: &'a str, marker: &str) -> Option<&'a str> {
    let rest = line.split_once(marker)?.1.trim_start();
    rest.split(|c: char| c.is_whitespace() || "<,]\"\\".contains(c))
        .next()
        .filter(|word| !word.is_empty() && word.len() < 128)
}

/// `12`, or `IBV_WC_RETRY_EXC_ERR(12)`.
fn status(line: &str) -> Option<Kind> {
    let word = after(line, "status=").or_else(|| after(line, "with error "))?;
    Some(
        match word
            .rsplit('(')
            .next()?
            .split(|c: char| !c.is_ascii_digit())
            .next()?
            .parse::<u32>()
            .ok()?
        {
            12 | 20 => Kind::Retry,
            5 => Kind::Flush,
            4 | 8 => Kind::Protection,
            9..=11 => Kind::Access,
            _ => Kind::Completion,
        },
    )
}

/// Only Xids of NVLink. A fatal 145 follows on the peers of a link that went down.
fn xid(line: &str, lower: &str) -> Option<Kind> {
    Some(match after(line.split_once("NVRM: Xid")?.1, "): ")?.parse::<u32>().ok()? {
        144..=150 if lower.contains("nonfatal") => Kind::Harmless,
        145 => Kind::NvlinkFallout,
        45 if lower.contains("previous xid 14") || lower.contains("previous xid 74") => {
            Kind::NvlinkFallout
        }
        74 | 144..=150 => Kind::Nvlink,
        _ => return None,
    })
}

impl Grammar {
    pub fn new(zone: TimeZone) -> Result<Self, regex::Error> {
        const HOST: &str = r"([A-Za-z0-9][A-Za-z0-9_.-]{0,127})";
        let hosts = [
            format!(r"\[{HOST}:[0-9]+ *:[0-9]+"),
            format!(r"srun: error: {HOST}: task"),
            format!(r"(?:^|[ :]){HOST} (?:kernel|[a-zA-Z-]+\[[0-9]+\]): "),
            r"^([A-Za-z][A-Za-z0-9_.-]*[0-9][A-Za-z0-9_.-]*): (?:\[|NVRM|mlx5|NCCL|kernel)".into(),
            format!(r#""_HOSTNAME" ?: ?"{HOST}""#),
        ];
        let [a, b, c, d, e] = hosts.map(|pattern| Regex::new(&pattern));
        let device = Regex::new(
            r"(?: hca | on |: )([A-Za-z][A-Za-z0-9_]*(?::[0-9]+)?)(?:/| QP | Got |: [lL]ost)| event on ([A-Za-z][A-Za-z0-9_]*)|mlx5_core ([0-9a-f:.]{12})",
        )?;
        let stamp = Regex::new(
            r"(20[0-9]{2}-[0-9]{2}-[0-9]{2})[ T]([0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]{1,9})?)(Z|[+-][0-9]{2}:?[0-9]{2})?|\[(1[0-9]{9})\.[0-9]+\]",
        )?;
        Ok(Self { hosts: [a?, b?, c?, d?, e?], device, stamp, zone })
    }

    fn host(&self, line: &str) -> Option<String> {
        // NCCL writes `host:pid:tid [gpu]`. It is by far the commonest, so it gets no pattern.
        let nccl = line.split_once(" NCCL ").and_then(|(before, _)| {
            let mut parts = before.rsplit_once(" [")?.0.rsplitn(3, ':');
            let has_ids = parts.by_ref().take(2).all(|id| id.parse::<u32>().is_ok());
            parts
                .next()?
                .rsplit(|c: char| !c.is_ascii_alphanumeric() && !"_.-".contains(c))
                .next()
                .filter(|host| has_ids && (1..128).contains(&host.len()))
        });
        let other =
            || self.hosts.iter().find_map(|pattern| Some(pattern.captures(line)?.get(1)?.as_str()));
        nccl.or_else(|| {
            other().filter(|host| {
                host.bytes().any(|byte| byte.is_ascii_alphabetic()) && !host.starts_with("mlx5_")
            })
        })
        .map(String::from)
    }

    pub fn meaning(&self, line: &str) -> Option<Meaning> {
        let own = |word: Option<&str>| word.map(String::from);
        if let Some(socket) =
            after(line, "; OOB ").or_else(|| after(line.split_once("Bootstrap")?.1, "Using "))
        {
            return Some(Meaning::Address(socket.split_once(':')?.1.to_owned(), self.host(line)?));
        }
        let is_completion = line.contains("Got completion");
        if line.contains("ib_mlx5_log") && line.contains(" wqe[") && !line.contains("synd") {
            return Some(Meaning::QueuePair(
                self.host(line),
                own(after(line, "dgid=")
                    .or_else(|| after(line, "rlid "))
                    .or_else(|| after(line, "dlid="))
                    .filter(|lid| *lid != "0")),
            ));
        }
        let kind = if is_completion {
            status(line)?
        } else {
            let lower = line.to_lowercase();
            let is_own = |kind| {
                kind != Kind::AdapterFatal
                    || ["async", "mlx5_core"].iter().any(|word| lower.contains(word))
            };
            xid(line, &lower).or_else(|| {
                PHRASES
                    .iter()
                    .find(|(phrase, kind)| lower.contains(phrase) && is_own(*kind))
                    .map(|(_, kind)| *kind)
            })?
        };
        let device = || {
            self.device.captures(line)?.iter().skip(1).flatten().next().map(|found| found.as_str())
        };
        let device = if is_completion { after(line, " hca ") } else { device() };
        // Every container's interface loses its carrier when the container ends.
        let is_virtual = |name: &str| {
            ["veth", "cali", "docker", "br", "cni", "lxc", "tap", "virbr", "flannel"]
                .iter()
                .any(|stem| name.starts_with(stem))
        };
        let is_carrier = line.contains("arrier");
        let kind = if is_carrier && device.is_none_or(is_virtual) { Kind::Harmless } else { kind };
        let signature = Signature {
            kind,
            host: self.host(line),
            device: own(device),
            local_gid: own(after(line, "localGid")),
            peer: own(after(line, "from peer ")),
            peer_port: own(after(line, "remoteGids").or_else(|| after(line, "remoteGid"))),
        };
        Some(Meaning::Event(signature, line.contains("ib_mlx5_log") && !line.contains(" wqe[")))
    }

    pub fn time(&self, line: &str) -> Option<Timestamp> {
        let found = self.stamp.captures(line)?;
        let [date, time, offset, seconds] =
            [1, 2, 3, 4].map(|group| found.get(group).map(|part| part.as_str()));
        match (date.zip(time), offset) {
            (Some((date, time)), Some(offset)) => format!("{date}T{time}{offset}").parse().ok(),
            (Some((date, time)), None) => {
                self.zone.to_timestamp(format!("{date}T{time}").parse().ok()?).ok()
            }
            (None, _) => Timestamp::from_second(seconds?.parse().ok()?).ok(),
        }
    }
}
