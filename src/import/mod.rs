//! Reads saved files into the model. Each format is recognised by its content.

pub mod cabling;
mod counters;
mod fanout;
mod iblinkinfo;
mod ibnetdiscover;
mod ibstat;
pub mod imex;
pub mod log;
pub mod mlxlink;
pub mod name_map;
mod nvidia_smi;
mod smi_text;
pub mod snapshot;
pub mod text;

use crate::model::hostlist::Hostlist;
use crate::model::ids::NodeName;
use crate::model::snapshot::{Reading, Snapshot};
use crate::model::text::Flaw;

/// The node that a file is about, as its path suggests, or why that is no node's name.
pub type Owner<'a> = Result<&'a NodeName, &'a str>;

enum Reader {
    /// The output of a tool that looks at one node.
    Node(fn(&str, NodeName) -> Result<Reading, Flaw>),
    Cluster(fn(&str) -> Result<Snapshot, Flaw>),
}

struct Format {
    name: &'static str,
    recognises: fn(&str) -> bool,
    reader: Reader,
}

const fn of_node(
    name: &'static str,
    recognises: fn(&str) -> bool,
    read: fn(&str, NodeName) -> Result<Reading, Flaw>,
) -> Format {
    Format { name, recognises, reader: Reader::Node(read) }
}

const fn of_cluster(
    name: &'static str,
    recognises: fn(&str) -> bool,
    read: fn(&str) -> Result<Snapshot, Flaw>,
) -> Format {
    Format { name, recognises, reader: Reader::Cluster(read) }
}

const SNAPSHOT: Format = of_cluster("its own snapshots", snapshot::recognises, snapshot::read);

/// A terminal capture can hold the output of several, and each is read.
const FORMATS: &[Format] = &[
    of_node("nvidia-smi -q -x", nvidia_smi::recognises, nvidia_smi::read),
    of_node("nvidia-smi -q, nvlink -s and -e", smi_text::recognises, smi_text::read),
    of_node("nvidia-imex-ctl -N", imex::recognises, imex::read),
    of_node("ibstat", ibstat::recognises, ibstat::read),
    of_node("mlxlink", mlxlink::recognises, mlxlink::read),
    of_cluster("ibnetdiscover", ibnetdiscover::recognises, ibnetdiscover::read),
    of_cluster("iblinkinfo", iblinkinfo::recognises, iblinkinfo::read),
    of_cluster("ibqueryerrors", counters::is_query, counters::read_query),
    of_cluster("perfquery", counters::is_perfquery, counters::read_perfquery),
];

/// A part of a file that could not be read, and the node that it was about, if any.
pub struct Failure {
    pub node: Option<NodeName>,
    pub flaw: Flaw,
}

/// One result for the file, or one for each node in the output of pdsh or clush.
/// A node named on the command line outranks those prefixes.
pub fn read(text: &str, owner: Owner, named: bool) -> Vec<Result<Snapshot, Failure>> {
    let parts = match fanout::split(text) {
        Ok(parts) => parts,
        Err(flaw) => return vec![Err(Failure { node: None, flaw })],
    };
    if !parts.iter().any(|(_, part)| !formats_of(part).is_empty()) {
        return vec![read_part(text, owner)];
    }
    let of_nodes = |(Hostlist(nodes), part): &(Hostlist, String)| -> Vec<_> {
        let only = named && parts.len() == 1 && nodes.len() == 1;
        let read = |node| {
            let owner = if only { owner } else { Ok(node) };
            read_part(part, owner)
                .map_err(|failure| Failure { node: owner.ok().cloned(), ..failure })
        };
        nodes.iter().map(read).collect()
    };
    parts.iter().flat_map(of_nodes).collect()
}

fn formats_of(text: &str) -> Vec<&'static Format> {
    let foreign: Vec<_> = FORMATS
        .iter()
        .take_while(|_| !snapshot::is_ours(text))
        .filter(|format| (format.recognises)(text))
        .collect();
    if foreign.is_empty() && (SNAPSHOT.recognises)(text) { vec![&SNAPSHOT] } else { foreign }
}

fn read_part(text: &str, owner: Owner) -> Result<Snapshot, Failure> {
    let (anonymous, formats) = (|flaw| Failure { node: None, flaw }, formats_of(text));
    if formats.is_empty() {
        let Some((index, first)) =
            text.lines().enumerate().find(|(_, line)| !line.trim().is_empty())
        else {
            return Err(anonymous(Flaw::new(1, "the file is empty")));
        };
        let (start, known) = (
            first.trim().chars().take(40).collect::<String>(),
            Vec::from_iter([&SNAPSHOT].into_iter().chain(FORMATS).map(|format| format.name)),
        );
        let cause = format!("unrecognised content \"{start}\"; fabvet reads {}", known.join(", "));
        return Err(anonymous(Flaw::new(index + 1, cause)));
    }
    let read = |format: &Format| match format.reader {
        Reader::Cluster(read) => read(text).map_err(anonymous),
        Reader::Node(read) => {
            let unnamed = |why| {
                anonymous(Flaw::new(1, format!("{why}; name its node with --from NODE=PATH")))
            };
            let node = owner.map_err(unnamed)?;
            let reading = read(text, node.clone())
                .map_err(|flaw| Failure { node: Some(node.clone()), flaw })?;
            Ok(Snapshot { readings: vec![reading], ..Snapshot::default() })
        }
    };
    formats.into_iter().try_fold(Snapshot::default(), |mut whole, format| {
        whole.absorb(read(format)?);
        Ok(whole)
    })
}
