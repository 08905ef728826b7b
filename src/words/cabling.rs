//! Words for cables that are in the wrong place.

use super::task::{Target, Task};
use super::{FaultContext, Phrase};
use crate::model::cabling::{PlannedCable, PlannedEnd};
use crate::model::subnet::End;
use crate::model::text::{join, plural};
use crate::rules::subnet::miswiring::{self, HostCable, Rack};
use crate::rules::subnet::plan;

fn rack(rack: &Rack) -> String {
    match rack {
        Rack::Domain(domain) => format!("the NVLink domain {domain}"),
        Rack::Named(name) => format!("the rack {name}"),
    }
}

pub(super) fn of_regularity(context: FaultContext, seen: &miswiring::Seen) -> Phrase {
    let fabric = context.fabric;
    let label = |cable: &HostCable| fabric.adapter_label(&cable.host.into());
    let adapter = |cable: &HostCable| fabric.port_name(cable.host).name;
    match seen {
        miswiring::Seen::OnOtherLeaves(wrong) => {
            let phrase = match &wrong[..] {
                [a, b]
                    if a.cable.switch.guid == b.belongs_on
                        && b.cable.switch.guid == a.belongs_on =>
                {
                    Phrase::new(format!(
                        "the cables of {} and {} are swapped",
                        label(&a.cable),
                        label(&b.cable)
                    ))
                    .action(format!(
                        "Swap these two cables at the host: {} and {}.",
                        adapter(&a.cable),
                        adapter(&b.cable)
                    ))
                }
                _ => {
                    let each = wrong.iter().map(|one| {
                        let is_on = context.switch(one.cable.switch.guid);
                        format!(
                            "{} is on {is_on}, and belongs on {}",
                            label(&one.cable),
                            context.switch(one.belongs_on)
                        )
                    });
                    Phrase::new(join(each, "; "))
                }
            };
            wrong.iter().fold(phrase, |phrase, one| {
                phrase
                    .saw(
                        adapter(&one.cable),
                        fabric.port_name(one.cable.switch),
                        context.switch(one.belongs_on),
                    )
                    .task(Task::on_cable(one.cable.host, Some(one.cable.switch)))
            })
        }
        miswiring::Seen::InOtherRack { own, other, cables, own_leaves } => {
            let labels = join(cables.iter().map(label), ", ");
            let phrase = Phrase::new(format!(
                "is in {}, and has {labels} on the leaves of {}",
                rack(own),
                rack(other)
            ));
            let leaves = context.switches(own_leaves);
            cables.iter().fold(phrase, |phrase, cable| {
                phrase
                    .saw(adapter(cable), fabric.port_name(cable.switch), &leaves)
                    .task(Task::on_cable(cable.host, Some(cable.switch)))
            })
        }
    }
}

/// As the plan's author wrote it.
fn planned_end(end: &PlannedEnd) -> String {
    let names_device = end.port.to_lowercase().starts_with(&end.device.to_lowercase());
    let port = if names_device { end.port.clone() } else { format!("{} {}", end.device, end.port) };
    end.location.as_ref().map_or(port.clone(), |location| format!("{port} ({location})"))
}

fn planned(row: &PlannedCable) -> String {
    join(row.ends.iter().map(planned_end), " to ")
}

fn against_row(phrase: Phrase, row: &PlannedCable, observed: impl std::fmt::Display) -> Phrase {
    phrase.saw(format!("row {} of the plan", row.line), observed, planned(row))
}

pub(super) fn of_plan(context: FaultContext, seen: &plan::Seen) -> Phrase {
    let name = |end: &End| context.fabric.port_name(*end);
    let ports = &context.fault.ports;
    let cables = ports.chunks(2).map(|ends| Task::on_cable(ends[0].clone(), ends.get(1).cloned()));
    let tasks = match seen {
        plan::Seen::DeviceAbsent { .. } => {
            ports.iter().map(|port| Task::at(Target::Port(port.clone()))).collect()
        }
        _ => cables.collect(),
    };
    let phrase = match seen {
        plan::Seen::Missing { row } => {
            against_row(Phrase::new(format!("no cable from {}", planned(row))), row, "no link")
        }
        plan::Seen::Swapped { row, near, far, meant } => {
            let both = format!("{} and {}", name(far), name(meant));
            let phrase = Phrase::new(format!("the cables in {both} are in each other's place"))
                .action(format!("Swap these two: {both}."));
            against_row(phrase, row, format!("{} to {}", name(near), name(far)))
        }
        plan::Seen::Elsewhere { row, near, far, meant } => {
            let phrase = Phrase::new(format!("{} leads to {}", name(near), name(far)))
                .action(format!("Move that end of it to {}.", planned_end(meant)));
            against_row(phrase, row, format!("{} to {}", name(near), name(far)))
        }
        plan::Seen::DeviceAbsent { device, rows } => {
            let phrase = Phrase::new(format!(
                "{device} is not in the fabric, with {}",
                plural(rows.len(), "planned cable")
            ));
            rows.iter().fold(phrase, |phrase, row| against_row(phrase, row, "no link"))
        }
        plan::Seen::Extra => {
            Phrase::new("not in the plan").saw(context.subject(), "a link", "none")
        }
        plan::Seen::MostRowsUnchecked { unchecked, rows, first } => {
            let text = format!(
                "{unchecked} of the plan's {rows} rows could not be checked, such as row {}: {}",
                first.line,
                planned(first)
            );
            against_row(Phrase::new(text), first, "no such port")
        }
        plan::Seen::NoRowFits { rows } => {
            Phrase::new("no row of the plan names ports of this fabric")
                .saw("rows checked", 0, rows)
                .action("Check that the plan uses the fabric's names, or give --node-name-map.")
        }
    };
    Phrase { tasks, ..phrase }
}
