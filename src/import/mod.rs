//! Reads saved files into the model. Each format is recognised by its content.

mod fanout;
mod ibnetdiscover;
pub mod imex;
pub mod name_map;
mod nvidia_smi;
mod snapshot;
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

const FORMATS: &[Format] = &[
    Format {
        name: "nvidia-imex-ctl -N",
        recognises: imex::recognises,
        reader: Reader::Node(imex::read),
    },
    Format {
        name: "a fabvet snapshot",
        recognises: snapshot::recognises,
        reader: Reader::Cluster(snapshot::read),
    },
    Format {
        name: "nvidia-smi -q -x",
        recognises: nvidia_smi::recognises,
        reader: Reader::Node(nvidia_smi::read),
    },
    Format {
        name: "ibnetdiscover",
        recognises: ibnetdiscover::recognises,
        reader: Reader::Cluster(ibnetdiscover::read),
    },
];

/// A part of a file that could not be read, and the node that it was about, if any.
pub struct Failure {
    pub node: Option<NodeName>,
    pub flaw: Flaw,
}

/// One result for the file, or one for each node in the output of pdsh or clush.
/// A node named on the command line outranks those prefixes.
pub fn read(text: &str, owner: Owner, named: bool) -> Vec<Result<Snapshot, Failure>> {
    let parts = fanout::split(text);
    if !parts.iter().any(|(_, part)| format_of(part).is_some()) {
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

fn format_of(text: &str) -> Option<&'static Format> {
    FORMATS.iter().find(|format| (format.recognises)(text))
}

fn read_part(text: &str, owner: Owner) -> Result<Snapshot, Failure> {
    let anonymous = |flaw| Failure { node: None, flaw };
    let Some(format) = format_of(text) else {
        let Some((index, first)) =
            text.lines().enumerate().find(|(_, line)| !line.trim().is_empty())
        else {
            return Err(anonymous(Flaw::new(1, "the file is empty")));
        };
        let (start, known) = (
            first.trim().chars().take(40).collect::<String>(),
            Vec::from_iter(FORMATS.iter().map(|format| format.name)),
        );
        let cause = format!("unrecognised content \"{start}\"; fabvet reads {}", known.join(", "));
        return Err(anonymous(Flaw::new(index + 1, cause)));
    };
    match format.reader {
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
    }
}
