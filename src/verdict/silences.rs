//! Which faults the silences of the settings cover.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use crate::fabric::Fabric;
use crate::fabric::directory::{Directory, Named};
use crate::model::finding::Severity;
use crate::model::name_index::{Key, NameIndex};
use crate::model::naming::Name;
use crate::model::open_fault::OpenFault;
use crate::model::silence::Silence;
use crate::model::subject::{PortId, Subject};
use crate::rules::fault::{Fault, Measure};

/// The silences that have not expired, in the order of the file. Of several that hold, the first counts.
struct InForce<'a> {
    fabric: &'a Fabric<'a>,
    silences: Vec<&'a Silence>,
    /// Their places, by what their names stand for in these readings.
    by_named: BTreeMap<Named, Vec<usize>>,
    by_name: NameIndex,
}

impl<'a> InForce<'a> {
    fn new(fabric: &'a Fabric<'a>) -> Self {
        let silences = Vec::from_iter(fabric.settings.silences_in_force());
        let directory = Directory::new(fabric);
        let mut by_named = BTreeMap::<_, Vec<_>>::new();
        for (place, silence) in silences.iter().enumerate() {
            if let Ok(named) = directory.find(&silence.on) {
                by_named.entry(named).or_default().push(place);
            }
        }
        let by_name = NameIndex::new(silences.iter().map(|it| Key::of_name(&Name::new(&it.on))));
        Self { fabric, silences, by_named, by_name }
    }

    fn on(&self, named: &Named, fault: &Fault) -> Option<usize> {
        self.by_named.get(named)?.iter().copied().find(|&place| is_for(self.silences[place], fault))
    }

    fn of_hardware(&self, fault: &Fault) -> Option<usize> {
        let mut places = Vec::new();
        for end in self.fabric.cable(ports_of(fault).first()?.clone()).port_ids() {
            let switch = end.end().map(|end| Named::Switch(end.guid));
            for named in switch.into_iter().chain([Named::Link(end)]) {
                places
                    .extend(self.on(&named, fault).filter(|_| covers(self.fabric, &named, fault)));
            }
        }
        places.into_iter().min()
    }

    /// A fault of several nodes needs a silence on each, and a switch's is none of its nodes'.
    fn of_nodes(&self, fault: &Fault) -> Option<usize> {
        let each = fault.nodes.iter().map(|node| self.on(&Named::Node(node.clone()), fault));
        let each = Option::<Vec<_>>::from_iter(each)?;
        each.first().copied().filter(|_| !matches!(fault.subject, Subject::Switch(_)))
    }

    fn by_old_names(&self, fault: &Fault) -> Option<usize> {
        let open = &fault.kept()?.fault;
        let mut keys = open.nodes.first().map(Key::of_node).unwrap_or_default();
        keys.extend(open.words.ports.iter().flat_map(Key::of_port));
        self.by_name.places(&keys).into_iter().find(|&place| {
            self.silences[place].is_for(fault.rule) && names(self.silences[place], open)
        })
    }

    fn of(&self, fault: &Fault) -> Option<&'a Silence> {
        let place = self.of_hardware(fault).or_else(|| self.of_nodes(fault));
        Some(self.silences[place.or_else(|| self.by_old_names(fault))?])
    }
}

pub fn apply<'a>(fabric: &'a Fabric<'a>, faults: &mut [Fault]) {
    if fabric.settings.silences_in_force().next().is_none() {
        return;
    }
    let in_force = LazyCell::new(|| InForce::new(fabric));
    for fault in faults.iter_mut().filter(|fault| fault.severity != Severity::Unknown) {
        fault.silence = in_force.of(fault).cloned().map(Box::new);
    }
}

/// This run may not have read a kept fault's hardware, so that goes by the names that it had then.
fn names(silence: &Silence, fault: &OpenFault) -> bool {
    let name = Name::new(&silence.on);
    let labels = &fault.words.ports;
    let is_its_node = matches!(&fault.nodes[..], [node] if name.is_node(node));
    match fault.subject {
        Subject::Link(_) | Subject::Port(_) => {
            is_its_node || labels.iter().any(|label| name.fit(label).is_some())
        }
        Subject::Switch(_) => {
            !labels.is_empty() && labels.iter().all(|label| name.fit(label).is_some())
        }
        Subject::Node(_)
        | Subject::Gpu(..)
        | Subject::SwitchSide(_)
        | Subject::Module(..)
        | Subject::Group
        | Subject::Run => is_its_node,
    }
}

/// An outage stands for the errors that most of its links counted. A silence that names the outage
/// does not name those, and so does not hold while they may be what makes it critical.
fn is_for(silence: &Silence, fault: &Fault) -> bool {
    let has_taken_in_errors = !fault.explains.is_empty()
        && fault.severity == Severity::Critical
        && fault.evidence.iter().any(|seen| matches!(seen, Measure::Counter(_)));
    silence.is_for(fault.rule) && !(has_taken_in_errors && silence.finding.is_some())
}

/// Whether the fault is of that hardware. A switch's name covers its links too.
pub fn covers<'a>(fabric: &'a Fabric<'a>, named: &Named, fault: &Fault) -> bool {
    let ports = ports_of(fault);
    !ports.is_empty() && ports.iter().all(|port| is_on(fabric, named, port))
}

/// Those that a name of hardware must cover. None for a fault that is not of cables or switches.
fn ports_of(fault: &Fault) -> &[PortId] {
    match &fault.subject {
        Subject::Link(port) | Subject::Port(port) => std::slice::from_ref(port),
        Subject::Switch(_) | Subject::Group => &fault.ports,
        Subject::Node(_)
        | Subject::Gpu(..)
        | Subject::SwitchSide(_)
        | Subject::Module(..)
        | Subject::Run => &[],
    }
}

fn is_on<'a>(fabric: &'a Fabric<'a>, named: &Named, port: &PortId) -> bool {
    let mut ends = fabric.cable(port.clone()).port_ids().into_iter();
    ends.any(|end| match named {
        Named::Link(own) => end == *own,
        Named::Switch(guid) => end.end().is_some_and(|end| end.guid == *guid),
        Named::Node(_) => false,
    })
}
