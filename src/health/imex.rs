//! Rules about IMEX, whether it runs from boot or is started for each job.

use std::collections::BTreeSet;

use super::coverage::Check;
use super::{Verdict, answering};
use crate::fabric::addresses::Addresses;
use crate::fabric::{Fabric, Node, commonest};
use crate::model::finding::{Finding, Severity};
use crate::model::hostlist;
use crate::model::imex::{Imex, ImexMember, ImexMode, ImexStatus};
use crate::model::rules;
use crate::model::text::join;
use crate::model::value::Value;

pub fn judge(fabric: &Fabric, verdict: &mut Verdict) {
    let (addresses, domains) = (
        std::cell::LazyCell::new(|| Addresses::new(fabric)),
        std::cell::LazyCell::new(|| fabric.domains()),
    );
    for node in answering(fabric) {
        let Some(imex) = node.imex() else {
            if node.domain().is_some() {
                verdict.skipped("IMEX (not installed or not supplied)", node.name);
            }
            continue;
        };
        verdict.ran(Check::Imex, node.name);
        let from_boot =
            fabric.settings.imex.map_or(imex.service.was_asked(), |mode| mode == ImexMode::Service);
        let own = |rule, severity, text: String, expected| {
            Finding::new(rule, severity, &text).on([node.name]).saw(node.name, text, expected)
        };
        // A site can enable the unit and still start it for each job, with that job's nodes.
        let unless_per_job = |finding: Finding| match fabric.settings.imex {
            Some(_) => finding,
            None => Finding {
                severity: Severity::Warning,
                action: format!(
                    "{} If it is started for each job, set imex = \"per-job\".",
                    finding.action
                ),
                ..finding
            },
        };
        if imex.channels == Value::Unsupported {
            verdict.add(own(
                &rules::IMEX_CHANNELS,
                Severity::Warning,
                "the driver offers no IMEX channels".into(),
                "nvidia-caps-imex-channels",
            ));
        }
        match (
            imex.service.get().filter(|state| !["active", "activating"].contains(&state.as_str())),
            &imex.status,
        ) {
            (Some(state), _) if from_boot => {
                let down = own(
                    &rules::IMEX_DOWN,
                    Severity::Critical,
                    format!("nvidia-imex is {state}"),
                    "active",
                );
                verdict.add(if state == "inactive" { unless_per_job(down) } else { down });
            }
            (_, Value::Unreadable(why)) if from_boot => verdict.add(own(
                &rules::IMEX_DOMAIN,
                Severity::Unknown,
                why.clone(),
                "the domain's state",
            )),
            // Between jobs the daemons are stopped, and the tool then shows none as ready.
            (_, Value::Read(status))
                if from_boot
                    || !imex.node_list.was_asked()
                    || status.members.iter().any(is_ready) =>
            {
                let is_settled = from_boot || !imex.node_list.was_asked();
                verdict.findings.extend(domain(node, status, is_settled, &addresses));
            }
            _ => verdict.skipped("the IMEX domain (no daemon answers, as between jobs)", node.name),
        }
        if let Some(mates) =
            node.domain().filter(|_| from_boot).and_then(|domain| domains.get(&domain))
        {
            verdict.findings.extend(list(node, imex, mates, &addresses).map(|text| {
                unless_per_job(own(
                    &rules::IMEX_LIST,
                    Severity::Critical,
                    text,
                    "the nodes of its domain",
                ))
            }));
        }
    }
}

fn is_ready(member: &ImexMember) -> bool {
    member.state == "READY"
}

/// Every node reports the whole domain, so the finding names the members at fault and not the reporter.
fn domain(
    reporter: &Node,
    status: &ImexStatus,
    is_settled: bool,
    addresses: &Addresses,
) -> Option<Finding> {
    let members = &status.members;
    let cut_off = |member: &ImexMember| {
        let by_others = members
            .iter()
            .filter(|other| other.broken.iter().any(|(peer, _)| *peer == member.address))
            .count();
        !is_ready(member)
            || members.len() > 2 && 2 * by_others.max(member.broken.len()) > members.len()
    };
    let broken = || {
        members
            .iter()
            .flat_map(|member| member.broken.iter().map(move |(peer, cell)| (member, peer, cell)))
    };
    let mut culprits: Vec<_> = members.iter().filter(|member| cut_off(member)).collect();
    if culprits.iter().any(|member| !is_ready(member)) {
        culprits.retain(|member| !is_ready(member));
    }
    if status.state == "UP" && culprits.is_empty() && broken().next().is_none() {
        return None;
    }
    let mismatch =
        [("!V!", "VERSION", "their versions differ"), ("!M!", "MAP", "their node lists differ")];
    let mismatch = mismatch
        .iter()
        .find(|(cell, word, _)| broken().any(|(.., seen)| seen == cell || seen.contains(word)));
    let name = |member: &ImexMember| {
        addresses.node(&member.address).map_or(member.address.clone(), |node| node.name.to_string())
    };
    let who = if culprits.is_empty() {
        "not every pair of nodes is connected".into()
    } else {
        format!("cut off: {}", join(culprits.iter().map(|member| name(member)), ", "))
    };
    let text = format!(
        "domain {}, {who}{}",
        status.state,
        mismatch.map(|(.., why)| format!("; {why}")).unwrap_or_default()
    );
    // While a job's daemons start and stop, some are always away.
    let severity =
        if is_settled || mismatch.is_some() { Severity::Critical } else { Severity::Info };
    let finding = Finding::new(&rules::IMEX_DOMAIN, severity, text)
        .on(culprits.iter().filter_map(|member| Some(addresses.node(&member.address)?.name)));
    let finding = culprits
        .iter()
        .filter(|member| !is_ready(member))
        .fold(finding, |finding, member| finding.saw(name(member), &member.state, "READY"));
    let finding = broken().take(8).fold(finding, |finding, (member, peer, cell)| {
        finding.saw(format!("{} to {peer}", member.address), cell, "C")
    });
    Some(Finding {
        touches: vec![reporter.name.clone()],
        ..finding.saw("the domain", &status.state, "UP, and every pair connected")
    })
}

/// An entry that stands for no node that was read may be a placeholder, or a node not asked for.
fn list(node: &Node, imex: &Imex, mates: &[&Node], addresses: &Addresses) -> Option<String> {
    let list = match &imex.node_list {
        Value::Read(list) => list,
        Value::Unsupported => return Some("it has no nodes_config.cfg".into()),
        _ => return None,
    };
    let listed: Vec<_> = list.iter().filter_map(|entry| addresses.node(entry)).collect();
    let names: BTreeSet<_> = listed.iter().map(|node| node.name).collect();
    let all_known = listed.len() == list.len();
    let missing: Vec<_> = mates
        .iter()
        .filter(|mate| {
            !names.contains(mate.name)
                && (all_known
                    || !listed.is_empty()
                        && mate.host().is_some_and(|host| !host.addresses.is_empty()))
        })
        .map(|mate| mate.name)
        .collect();
    let foreign: Vec<_> = listed
        .iter()
        .filter(|other| other.domain().is_some() && other.domain() != node.domain())
        .map(|other| other.name)
        .collect();
    let usual = commonest(mates.iter().filter_map(|mate| mate.imex()?.node_list.get()));
    let complaints = [
        (!missing.is_empty()).then(|| format!("lacks {}", hostlist::fold(missing))),
        (!foreign.is_empty()).then(|| format!("has {} of another domain", hostlist::fold(foreign))),
        (usual != Some(list)).then(|| "differs from that of most of its domain".to_owned()),
    ];
    Some(join(complaints.into_iter().flatten(), ", and "))
        .filter(|text| !text.is_empty())
        .map(|text| format!("its IMEX node list {text}"))
}
