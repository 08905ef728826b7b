//! Words for a port's state and rate, and for its adapter.

use super::task::{Target, Task};
use super::{FaultContext, Phrase, disabled};
use crate::fabric::Share;
use crate::model::pcie::PcieLink;
use crate::model::text::{join, plural};
use crate::rules::lone_ports::Suspicion;
use crate::rules::ports::{Condition, Seen};
use crate::rules::rates::Yardstick;
use crate::rules::{adapters, pcie, rates};

const UP: &str = "Active, LinkUp";

/// "Down, Polling".
fn state(Condition { state, physical }: &Condition) -> String {
    physical.map_or(state.to_string(), |physical| format!("{state}, {physical:?}"))
}

pub(super) fn of_state(context: FaultContext, seen: &Seen) -> Phrase {
    let subject = context.subject();
    match seen {
        Seen::ListUnreadable { adapter, reason } => {
            let what = adapter.as_ref().map_or("the adapters".into(), |name| format!("the ports of {name}"));
            Phrase::new(format!("cannot list {what}: {reason}")).saw(subject, reason, "a readable folder")
        }
        Seen::StateUnreadable(condition) => Phrase::new(format!("state {}", condition.state)).saw(subject, state(condition), UP),
        Seen::Missing { count, slots, has_adapters } => {
            let text = match &slots[..] {
                _ if !has_adapters => format!("no RDMA adapter, expected {}", plural(count.expected, "port")),
                [] => format!("{} of {}", count.found, plural(count.expected, "compute port")),
                slots => format!("no adapter for {}", join(slots.iter().map(|slot| format!("{} port {}", slot.place, slot.port)), ", ")),
            };
            Phrase::new(text).saw(subject, plural(count.found, "compute port"), count.expected)
        }
        Seen::Down { condition, was_up, whole_rail } => {
            let expected = if *was_up { format!("{UP}, as in another reading") } else { UP.into() };
            let mut phrase = Phrase::new(format!("link is {}", state(condition)));
            if !whole_rail.is_empty() {
                phrase = phrase.task(Task::at(Target::Nodes(whole_rail.clone())).saying(
                    format!("the rail of {} is down on each", context.label().unwrap_or_default()),
                    "Check the power and the ports of that rail's leaf switch before any host's cable.",
                ));
            }
            disabled::of_cable(context, phrase.saw(subject, state(condition), expected))
        }
        Seen::Suspect { condition, why } => {
            let why = match why {
                Suspicion::OnlyRdmaPort => "it is the node's only RDMA port".into(),
                Suspicion::OnlyInfinibandPort => "it is the node's only InfiniBand port".into(),
                Suspicion::LikeCardsLinked(Share { count, of }) => format!("{count} of the node's {of} like cards have a link"),
            };
            let phrase = Phrase::new(format!("link is {}, and {why}", state(condition)));
            disabled::of_cable(context, phrase.saw(subject, state(condition), UP))
        }
        // The same words for every port, since one absent subnet manager is one fault.
        Seen::Waiting(condition) => Phrase::alone(format!("link up but in {}: no subnet manager has made it Active", condition.state))
            .saw(subject, state(condition), UP),
        Seen::Idle { condition, up_elsewhere: None } => {
            Phrase::new(format!("{}, taken to be unused", state(condition))).saw(subject, state(condition), "no link")
        }
        Seen::Idle { condition, up_elsewhere: Some(Share { count, of }) } => {
            Phrase::new(format!("link is {}, and is up on {count} of {of} like nodes", state(condition)))
                .saw(subject, state(condition), "the same on all like nodes")
                .action("Check that rail's leaf switch. If the port is unused on these nodes, list the used ones under [[expect]].")
        }
    }
}

pub(super) fn of_rate(context: FaultContext, seen: &rates::Seen) -> Phrase {
    let subject = context.subject();
    match seen {
        rates::Seen::Slow { rate, expected_gbps, by } => {
            let whose = match by {
                Yardstick::Expected => "expected",
                Yardstick::OwnPast => "another reading has it at",
                Yardstick::Peers => "its peers run at",
                Yardstick::Siblings => "its siblings run at",
            };
            Phrase::new(format!("link at {rate}, {whose} {expected_gbps} Gb/s")).saw(
                subject,
                rate,
                format!("{expected_gbps} Gb/s"),
            )
        }
        rates::Seen::CouldBe { rate, better } => {
            Phrase::new(format!("link at {rate}, both ends allow {better}"))
                .saw(subject, rate, better)
        }
        rates::Seen::NotSold { rate, top_gbps } => {
            Phrase::new(format!("link at {rate}, and its model can do {top_gbps} Gb/s"))
                .saw(subject, rate, format!("a rate that it is sold at, up to {top_gbps} Gb/s"))
                .action(format!(
                    "Check that the cable is one that both ends support, and their settings for \
                     speed and width. If the rate is meant, set rate_gbps = {} under [[expect]].",
                    rate.gbps
                ))
        }
        rates::Seen::Unreadable(rate) if !rate.was_asked() => Phrase::new(format!("rate {rate}"))
            .saw(subject, rate, "a rate")
            .action("Give the whole output of ibstat, ibstatus or ibv_devinfo -v."),
        rates::Seen::Unreadable(rate) => {
            Phrase::new(format!("rate {rate}")).saw(subject, rate, "a rate")
        }
    }
}

pub(super) fn of_pcie(context: FaultContext, seen: &pcie::Seen) -> Phrase {
    let pcie::Seen { which, bridge, link, expected, needed_gbps } = seen;
    let place = match (which, bridge) {
        (PcieLink::Own, _) => String::new(),
        (_, Some(bridge)) => format!(" above the adapter, under {bridge},"),
        (_, None) => " above the adapter".into(),
    };
    let text = format!(
        "PCIe{place} at {link} carries about {:.0} of {needed_gbps:.0} Gb/s",
        link.payload_gbps()
    );
    Phrase::new(text).saw(
        format!("{}{}", context.subject(), place.trim_end_matches(',')),
        link,
        expected,
    )
}

pub(super) fn of_adapter(context: FaultContext, seen: &adapters::Seen) -> Phrase {
    let subject = context.subject();
    match seen {
        adapters::Seen::Acs { ports } => {
            Phrase::new(format!("ACS redirects the traffic of {}", ports.join(", ")))
                .quoted(subject, "ACS off")
        }
        adapters::Seen::Firmware { own, usual } => Phrase::alone(format!(
            "{} runs firmware {own}, and most run {usual}",
            context.label().unwrap_or_default()
        ))
        .saw(subject, own, usual),
    }
}

pub(super) fn of_pin(context: FaultContext, seen: &crate::rules::pins::Seen) -> Phrase {
    let pinned = seen.pinned.join(" or ");
    let own = seen.own.as_deref().unwrap_or("unknown");
    let phrase = Phrase::new(format!("{} is {own}, and the settings pin {pinned}", seen.what)).saw(
        context.subject(),
        own,
        pinned,
    );
    match seen.own {
        Some(_) => phrase,
        None => phrase.action("Read the node with --nodes, or give files that hold the version."),
    }
}
