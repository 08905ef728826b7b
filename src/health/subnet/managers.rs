//! A subnet has one master, which makes every port with a link Active.

use super::Wire;
use crate::fabric::Fabric;
use crate::health::Verdict;
use crate::model::finding::{Finding, Severity};
use crate::model::port::State;
use crate::model::rules;
use crate::model::subnet::{End, Manager, ManagerState, Subnet};
use crate::model::text::{join, plural};

pub fn judge(fabric: &Fabric, verdict: &mut Verdict) {
    for subnet in &fabric.wiring.current {
        let managers = subnet.sweep.as_ref().map_or(&[][..], |sweep| &sweep.managers);
        let that_are =
            |state| managers.iter().filter(move |manager| manager.state.get() == Some(&state));
        let with_states = |finding: Finding, expected| {
            let state = |manager: &Manager| manager.state.clone().map(|state| format!("{state:?}"));
            managers.iter().fold(finding, |finding, manager| {
                finding.saw(fabric.port_name(manager.end), state(manager), expected)
            })
        };
        let masters: Vec<_> =
            that_are(ManagerState::Master).map(|manager| fabric.port_name(manager.end)).collect();
        let waiting = waiting(subnet);
        // A manager may hide behind a silent port, and then the silence is the finding. A listing
        // names no manager, but shows that none has made any port Active.
        let none_active = waiting.len() > 2
            && subnet.swept_ports().all(|(_, port)| port.state.get() != Some(&State::Active));
        let hidden = subnet.sweep.is_none() && (subnet.partial || !none_active)
            || subnet.partial && waiting.is_empty();
        if masters.len() > 1 {
            let text = format!("{} masters: {}", masters.len(), join(&masters, ", "));
            verdict.add(Finding {
                ports: masters,
                ..with_states(
                    Finding::new(&rules::TWO_MASTERS, Severity::Critical, text),
                    "one master",
                )
            });
        } else if masters.is_empty() && !hidden {
            let (severity, text) = if managers.iter().any(|manager| manager.state.get().is_none()) {
                (Severity::Unknown, "a subnet manager does not give its state")
            } else if that_are(ManagerState::Discovering).next().is_some() {
                (Severity::Warning, "the subnet manager is still discovering")
            } else {
                (Severity::Critical, "no subnet manager is master")
            };
            if severity == Severity::Critical || waiting.is_empty() {
                let finding = Finding::new(&rules::NO_MANAGER, severity, text).saw(
                    "ports not yet Active",
                    plural(waiting.len(), "port"),
                    0,
                );
                let explained = |finding: &mut Finding| finding.is(&rules::PORT_INIT);
                let hosts: Vec<_> = verdict
                    .findings
                    .extract_if(.., explained)
                    .flat_map(|finding| finding.nodes)
                    .collect();
                let hosts =
                    hosts.iter().chain(waiting.iter().filter_map(|&(end, _)| fabric.host_of(end)));
                let touches = subnet
                    .swept_ports()
                    .filter_map(|(end, _)| fabric.host_of(end))
                    .cloned()
                    .collect();
                verdict.add(Finding { touches, ..with_states(finding.on(hosts), "Master") });
                continue;
            }
        }
        for &(near, state) in &waiting {
            let wire = Wire::new(fabric, near);
            let first = wire
                .ends()
                .into_iter()
                .find(|end| waiting.binary_search_by_key(end, |(end, _)| *end).is_ok());
            if first == Some(near) && wire.of_host().is_none_or(|cable| cable.port.port.is_active())
            {
                let finding = wire.finding(
                    &rules::PORT_INIT,
                    Severity::Critical,
                    format!("link up but in {state}"),
                );
                verdict.add(finding.saw(fabric.port_name(near), state, "Active"));
            }
        }
    }
}

/// In order of port.
fn waiting(subnet: &Subnet) -> Vec<(End, State)> {
    let states = subnet.swept_ports().filter_map(|(end, port)| Some((end, *port.state.get()?)));
    states
        .filter(|(end, state)| end.port > 0 && matches!(state, State::Init | State::Armed))
        .collect()
}
