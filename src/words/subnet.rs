//! Words for switches, subnet managers, and what a subnet lacks.

use super::{FaultContext, Phrase, disabled, first_few, missing};
use crate::model::subnet::{End, Manager};
use crate::model::text::{join, plural};
use crate::rules::subnet::{Duplicate, NoMaster, Seen, UnreadPart};

const AS_EARLIER: &str = "there, as it was earlier";

pub(super) fn say(context: FaultContext, seen: &Seen) -> Phrase {
    let subject = context.subject();
    let ports = context.port_names();
    let name = |end: &End| context.fabric.port_name(*end);
    match seen {
        Seen::Silent { part, reason } => {
            let what = match part {
                UnreadPart::Counters => "the counters of",
                UnreadPart::Registers => "the registers of",
                UnreadPart::State => "the state of",
                UnreadPart::WhatLiesBeyond => "what lies beyond",
            };
            let text = format!(
                "cannot read {what} {} ({reason}): {}",
                plural(ports.len(), "port"),
                first_few(ports.iter(), 3)
            );
            ports
                .iter()
                .fold(Phrase::new(text), |phrase, port| phrase.saw(port, reason, "an answer"))
        }
        Seen::Still => {
            let text = format!(
                "the counters of {} stand still while the far end sends, so new errors cannot show: {}",
                plural(ports.len(), "port"),
                first_few(ports.iter(), 3)
            );
            let phrase = Phrase::new(text).action(
                "See why the collector does not read these ports, or read them directly.\nfabvet sweep --interval 60s",
            );
            ports.iter().fold(phrase, |phrase, port| {
                phrase.saw(port, "no packet received", "the packets that the far end sent")
            })
        }
        Seen::Unanswered { tool, requests, addresses } => {
            let mut text = format!("{tool} had {}", plural(requests, "unanswered request"));
            if !addresses.is_empty() {
                text += &format!(", so its scan is partial: {}", first_few(addresses.iter(), 3));
            }
            let phrase = Phrase::new(text).saw(tool, requests, 0);
            addresses.iter().fold(phrase, |phrase, to| phrase.saw(to, "no answer", "an answer"))
        }
        Seen::Unlisted { tool, ports } => {
            let count = plural(ports, "port");
            Phrase::new(format!("{tool} found errors on {count} that the text lacks")).saw(
                tool,
                count,
                "a line for each",
            )
        }
        Seen::NoMaster { why, managers, waiting } => {
            let text = match why {
                NoMaster::StateUnknown => "a subnet manager does not give its state",
                NoMaster::Discovering => "the subnet manager is still discovering",
                NoMaster::Absent => "no subnet manager is master",
            };
            with_states(
                context,
                Phrase::new(text).saw("ports not yet Active", plural(waiting, "port"), 0),
                managers,
                "Master",
            )
        }
        Seen::Masters(managers) => with_states(
            context,
            Phrase::new(format!("{} masters: {}", ports.len(), join(&ports, ", "))),
            managers,
            "one master",
        ),
        Seen::Waiting { port, state } => {
            Phrase::new(format!("link up but in {state}")).saw(name(port), state, "Active")
        }
        Seen::NoLid { port } => {
            let text = match port.is_whole_switch() {
                true => format!("the switch {} has links but no LID", name(port).name),
                false => "link up but with no LID".to_owned(),
            };
            Phrase::new(text).saw(name(port), "no LID", "a LID from the subnet manager")
        }
        Seen::Shared(duplicate) => shared(context, duplicate),
        Seen::Disabled => disabled::of_ports(context),
        Seen::Firmware { own, usual } => {
            let names = first_few(ports.iter().map(|port| &port.name), 3);
            let devices = plural(ports.len(), "device");
            Phrase::new(format!(
                "firmware {own} on {devices}, where most of the model have {usual}: {names}"
            ))
            .saw(names, own, usual)
        }
        Seen::Unnamed => unnamed(context),
        Seen::NotCompute => Phrase::new("not compute, left out of the tree").saw(
            subject,
            "fewer links and another pattern of name",
            "like the other hosts of its leaf",
        ),
        Seen::SwitchesGone { links } => {
            let names = join(ports.iter().map(|port| &port.name), ", ");
            Phrase::new(format!(
                "switch {names} is dead or cut off, with {}",
                plural(links, "link")
            ))
            .saw(names, "not in the subnet", AS_EARLIER)
        }
        Seen::LinkLost { port } => {
            let phrase = Phrase::new("link is down, and was up earlier");
            disabled::of_cable(context, phrase.saw(name(port), "no link", "a link"))
        }
        Seen::EveryLinkLost { port } => Phrase::new("has lost every link: it is off or restarting")
            .saw(name(port), "no link", "a link"),
        Seen::AdapterGone { switch_port, adapter_port } => Phrase::new(format!(
            "the adapter on {} is gone",
            name(switch_port)
        ))
        .saw(name(adapter_port), "not among the host's adapters", AS_EARLIER),
        Seen::FewRails { count, leaves, lacking } => {
            missing::of_rails(context, *count, leaves, lacking)
        }
        Seen::DarkTrays { leaves } => missing::of_trays(context, leaves),
        Seen::RailDown { other_leaves } => {
            let labels = context.fault.ports.iter().map(|port| context.fabric.adapter_label(port));
            let text = format!(
                "the rail of {} is down on each; their other leaves are {}",
                crate::model::votes::commonest(labels).unwrap_or_default(),
                context.switches(other_leaves)
            );
            ports.iter().fold(Phrase::new(text), |phrase, port| {
                phrase.saw(port, "no link", "Active, LinkUp")
            })
        }
        Seen::HostShort { count, lacks } => {
            let phrase = Phrase::new(format!("no link to {}", context.switches(lacks)));
            let phrase = phrase.saw(subject, plural(count.found, "link"), count.expected);
            disabled::on_switches(context, lacks, phrase)
        }
        Seen::FewUplinks { count, missing } => missing::of_leaf(context, *count, missing),
    }
}

fn with_states(
    context: FaultContext,
    phrase: Phrase,
    managers: &[Manager],
    expected: &str,
) -> Phrase {
    managers.iter().fold(phrase, |phrase, manager| {
        phrase.saw(
            context.fabric.port_name(manager.end),
            manager.state.clone().map(|state| format!("{state:?}")),
            expected,
        )
    })
}

/// Lists the ports that share something, each with the place where it is cabled.
fn shared(context: FaultContext, duplicate: &Duplicate) -> Phrase {
    let ports = context.port_names();
    let what = match duplicate {
        Duplicate::NodeGuid(guid) => format!("GUID {guid} answers beyond several ports"),
        Duplicate::PortGuid(guid) => format!("port GUID {guid} is on several devices"),
        Duplicate::Lid(lid) => format!("LID {lid} is on several ports"),
        Duplicate::Name(name) => format!("\"{name}\" names {} devices", ports.len()),
    };
    let mut phrase = Phrase::new(format!("{what}: {}", join(ports.iter().take(4), ", ")));
    for (id, port) in context.fault.ports.iter().zip(&ports) {
        let far = id.end().and_then(|end| context.fabric.wiring.peers.get(&end));
        let to =
            far.map(|far| format!(" to {}", context.fabric.port_name(*far))).unwrap_or_default();
        phrase = phrase.saw(format!("{port}{to}"), &what, "one of its own");
    }
    phrase
}

fn unnamed(context: FaultContext) -> Phrase {
    let unnamed = &context.fabric.tree.unnamed;
    let mut phrase = Phrase::new(format!(
        "no host name on {}, left out of the tree",
        plural(unnamed.len(), "adapter port")
    ));
    for (device, far) in unnamed {
        let adapter = device.guid.real().map_or("an adapter".into(), |guid| guid.to_string());
        phrase = phrase.saw(
            format!("{adapter} on {}", context.fabric.port_name(*far)),
            format!("\"{}\"", device.description),
            "a host name",
        );
    }
    phrase
}
