//! Words for the planes of an XDR cable, and the chips of its switch.

use super::{FaultContext, Phrase};
use crate::model::planes::PlaneSet;
use crate::model::text::join;
use crate::rules::planes::Seen;

/// "plane 3", or "planes 1, 2".
pub(super) fn named(planes: PlaneSet) -> String {
    let noun = if planes.count() == 1 { "plane" } else { "planes" };
    format!("{noun} {}", join(planes.numbers(), ", "))
}

pub(super) fn say(context: FaultContext, seen: &Seen) -> Phrase {
    let subject = context.subject();
    match seen {
        Seen::Short { up, down, gbps, expected_gbps } if down.is_empty() => Phrase::new(format!(
            "its {} planes carry {gbps} of {expected_gbps:.0} Gb/s",
            up.count()
        ))
        .saw(subject, format!("{gbps} Gb/s"), format!("{expected_gbps:.0} Gb/s")),
        Seen::Short { up, down, gbps, expected_gbps } => {
            let text = format!(
                "{} of {} planes are up, for {gbps} of {expected_gbps:.0} Gb/s: no link on {}",
                up.count(),
                up.count() + down.count(),
                named(*down)
            );
            down.numbers().fold(Phrase::new(text), |phrase, plane| {
                phrase.saw(format!("{subject} plane {plane}"), "no link", "Active, LinkUp")
            })
        }
        Seen::ChipsGone { gone, of } => {
            let left = of - gone.count();
            Phrase::new(format!(
                "switch {subject} has {left} of {of} chips: all its cables lack {}",
                named(*gone)
            ))
            .saw(subject, format!("{left} chips"), of)
        }
    }
}
