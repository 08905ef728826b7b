//! What one line of NCCL, UCX or the kernel means, behind whatever prefix a launcher gave it.

use regex::Regex;

use super::kind;
use crate::model::event::{Kind, Signature};

pub enum Meaning {
    /// With whether UCX's next line may name the peer.
    Event(Signature, bool),
    /// NCCL's socket address, and its host.
    Address(String, String),
    /// That next line: its host, and the peer's LID or GID if it has one.
    QueuePair(Option<String>, Option<String>),
    /// The driver of an adapter starts, on this host.
    DriverStart(Option<String>),
}

#[derive(Clone)]
pub struct Grammar {
    hosts: [Regex; 5],
    device: Regex,
}

/// Lines are short, so this is quicker than preparing a search for the whole marker.
fn find(line: &str, marker: &str) -> Option<usize> {
    let (line, marker) = (line.as_bytes(), marker.as_bytes());
    let offset = marker.iter().position(|byte| *byte != b' ')?;
    let mut starts =
        memchr::memchr_iter(marker[offset], line).filter_map(|at| at.checked_sub(offset));
    starts.find(|&start| {
        line.get(start + marker.len() - 1) == marker.last() && line[start..].starts_with(marker)
    })
}

/// The word after a marker. NCCL's plugins leave out some blanks.
pub fn after<'a>(line: &'a str, marker: &str) -> Option<&'a str> {
    let rest = line[find(line, marker)? + marker.len()..].trim_start();
    rest.split(|c: char| c <= ' ' || matches!(c, '<' | ',' | ']' | '"' | '\\'))
        .next()
        .filter(|word| !word.is_empty() && word.len() < 128)
}

/// Every container's interface loses its carrier when the container ends.
fn is_virtual(interface: &str) -> bool {
    ["veth", "cali", "docker", "br", "cni", "lxc", "tap", "virbr", "flannel"]
        .iter()
        .any(|stem| interface.starts_with(stem))
}

impl Grammar {
    pub fn new() -> Result<Self, regex::Error> {
        const HOST: &str = r"([A-Za-z0-9][A-Za-z0-9_.-]{0,127})";
        let hosts = [
            format!(r"\[{HOST}:[0-9]+ *:[0-9]+"),
            format!(r"srun: error: {HOST}: task"),
            format!(r"(?:^|[ :]){HOST} (?:kernel|[a-zA-Z-]+\[[0-9]+\]): "),
            r"^([A-Za-z][A-Za-z0-9_.-]*[0-9][A-Za-z0-9_.-]*): (?:\[|NVRM|mlx5|NCCL|NET/|kernel)"
                .into(),
            format!(r#""_HOSTNAME" ?: ?"{HOST}""#),
        ];
        let [a, b, c, d, e] = hosts.map(|pattern| Regex::new(&pattern));
        let device = Regex::new(
            r"(?: on (?:dev )?|: )([A-Za-z][A-Za-z0-9_]*(?::[0-9]+)?)(?:/|, curr| QP | Got |: [lL](?:ost|OST))| event on ([A-Za-z][A-Za-z0-9_]*)|mlx5_core ([0-9a-f:.]{12})",
        )?;
        Ok(Self { hosts: [a?, b?, c?, d?, e?], device })
    }

    fn host(&self, line: &str, lower: &str) -> Option<String> {
        // NCCL writes `host:pid:tid [gpu]`. It is by far the commonest, so it gets no pattern.
        let nccl = find(lower, " nccl ").and_then(|at| {
            let mut parts = line[..at].rsplit_once('[')?.0.strip_suffix(' ')?.rsplitn(3, ':');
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
        let lower = line.to_ascii_lowercase();
        let (host, has) = (|| self.host(line, &lower), |words| lower.contains(words));
        let word = |markers: &[&str]| {
            markers.iter().find_map(|marker| after(&lower, marker)).map(String::from)
        };
        let is_completion = has("got completion");
        if !is_completion {
            let bootstrap = || after(lower.split_once("bootstrap")?.1, "using ");
            if let Some(socket) = after(&lower, "; oob ").or_else(bootstrap) {
                return Some(Meaning::Address(socket.split_once(':')?.1.to_owned(), host()?));
            } else if has("ib_mlx5_log") && has(" wqe[") && !has("synd") {
                let peer = word(&["dgid=", "dgid ", "rlid ", "dlid="]).filter(|lid| lid != "0");
                return Some(Meaning::QueuePair(host(), peer));
            } else if has("mlx5_core") && has("firmware version") {
                return Some(Meaning::DriverStart(host()));
            }
        }
        let kind = kind::of(&lower)?;
        let device = match is_completion {
            // A name such as ibP2p3s0 keeps its case.
            true => find(&lower, " hca ").and_then(|at| after(&line[at..], &line[at..at + 5])),
            false => self
                .device
                .captures(line)
                .and_then(|found| Some(found.iter().skip(1).flatten().next()?.as_str())),
        };
        let of_container = has("lost carrier") && device.is_none_or(is_virtual);
        let signature = Signature {
            kind: if of_container { Kind::Harmless } else { kind },
            host: host(),
            device: device.map(String::from),
            local_gid: word(&["localgid"]),
            peer: word(&["from peer "]),
            peer_port: word(&["remotegids", "remotegid", "remote gid "]),
        };
        Some(Meaning::Event(signature, !is_completion && has("ib_mlx5_log") && !has(" wqe[")))
    }
}
