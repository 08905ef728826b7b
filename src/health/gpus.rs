//! Rules about GPUs: present, registered with the fabric, in one domain, and healthy there.

use std::collections::{BTreeMap, BTreeSet};

use super::coverage::Check;
use super::{Verdict, answering};
use crate::fabric::{Fabric, Node};
use crate::model::finding::{Finding, Severity};
use crate::model::gpu::{Gpu, Gpus, Registration, RegistrationState};
use crate::model::limits::Limits;
use crate::model::rules::{self, Rule};
use crate::model::text::{join, plural};
use crate::model::value::Value;

/// What is wrong with one GPU.
pub struct Fault {
    pub rule: &'static Rule,
    pub severity: Severity,
    pub text: String,
    pub observed: String,
    pub expected: String,
}

impl Fault {
    pub fn new(
        rule: &'static Rule,
        severity: Severity,
        text: String,
        expected: impl ToString,
    ) -> Self {
        Self { rule, severity, observed: text.clone(), text, expected: expected.to_string() }
    }
}

/// Adds one finding for each fault, naming all the node's GPUs that have it.
pub fn each_gpu(node: &Node, verdict: &mut Verdict, rule: impl Fn(&Gpu) -> Option<Fault>) {
    let gpus = node.gpus.get().map_or(&[][..], |gpus| &gpus.devices);
    let mut faults = BTreeMap::<_, Vec<_>>::new();
    for (gpu, fault) in gpus.iter().filter_map(|gpu| Some((gpu, rule(gpu)?))) {
        faults
            .entry((fault.rule.id, fault.severity, fault.text.clone()))
            .or_default()
            .push((gpu.index, fault));
    }
    for ((_, severity, text), group) in faults {
        let which = match group.len() {
            1 => format!("GPU {}", group[0].0),
            count if count == gpus.len() => "every GPU".to_owned(),
            _ => format!("GPUs {}", join(group.iter().map(|(index, _)| index), ", ")),
        };
        let finding =
            Finding::new(group[0].1.rule, severity, format!("{which}, {text}")).on([node.name]);
        verdict.add(group.iter().fold(finding, |finding, (index, fault)| {
            finding.saw(format!("{} GPU {index}", node.name), &fault.observed, &fault.expected)
        }));
    }
}

pub fn judge(fabric: &Fabric, verdict: &mut Verdict) {
    for node in answering(fabric) {
        match node.gpus {
            Value::NotRead => verdict.skipped("nvlink (not supplied)", node.name),
            Value::Unreadable(reason) => verdict.add(unreadable(node, reason)),
            Value::Unsupported => count(node, 0, verdict),
            Value::Read(gpus) => {
                count(node, gpus.devices.len(), verdict);
                each_gpu(node, verdict, |gpu| membership(node, gpu, &fabric.settings.limits));
                each_gpu(node, verdict, recovery);
                if gpus.devices.iter().any(|gpu| !gpu.fabric.was_asked() && gpu.lost.is_none()) {
                    verdict.skipped("NVLink registration (not supplied)", node.name);
                }
                let lacks_ids =
                    |fabric: &Registration| fabric.cluster_uuid.zip(fabric.clique).is_none();
                let mut registered = gpus.devices.iter().filter_map(|gpu| gpu.fabric.get());
                if node.expected.in_domain && registered.any(|f| f.succeeded() && lacks_ids(f)) {
                    verdict.skipped("the NVLink domain (not supplied)", node.name);
                }
                verdict
                    .findings
                    .extend([split(node, gpus), service(node, gpus)].into_iter().flatten());
                if gpus
                    .devices
                    .iter()
                    .any(|gpu| gpu.fabric.get().is_some_and(|f| f.health_mask.is_none()))
                {
                    verdict.skipped("NVLink fabric health (unknown to this driver)", node.name);
                }
            }
        }
    }
}

fn unreadable(node: &Node, reason: &str) -> Finding {
    Finding::new(&rules::GPUS_UNREADABLE, Severity::Unknown, reason).on([node.name]).saw(
        node.name,
        reason,
        "an answer from NVML",
    )
}

pub fn readable(fabric: &Fabric, verdict: &mut Verdict) {
    for node in answering(fabric) {
        verdict.findings.extend(node.gpus.failure().map(|reason| unreadable(node, reason)));
        if node.domain().is_some() {
            verdict.ran(Check::Nvlink, node.name);
        }
    }
}

fn count(node: &Node, found: usize, verdict: &mut Verdict) {
    match node.expected.gpus {
        Some(expected) if found < expected => {
            let text = format!("{found} of {}", plural(expected, "GPU"));
            let finding =
                Finding::new(&rules::GPU_MISSING, Severity::Critical, text).on([node.name]);
            verdict.add(finding.saw(node.name, plural(found, "GPU"), expected));
        }
        _ if found == 0 => verdict.skipped("nvlink (no NVML library, driver or GPU)", node.name),
        None => verdict.skipped("the number of GPUs (no settings or like nodes)", node.name),
        Some(_) => {}
    }
    if found > 0 {
        verdict.ran(Check::Nvlink, node.name);
    }
}

/// The first step at which a GPU fails to be a healthy member of its fabric.
fn membership(node: &Node, gpu: &Gpu, limits: &Limits) -> Option<Fault> {
    let critical =
        |rule, text, expected| Some(Fault::new(rule, Severity::Critical, text, expected));
    if let Some(reason) = &gpu.lost {
        return critical(&rules::GPU_LOST, format!("lost: {reason}"), "a GPU that answers");
    }
    let fabric = match &gpu.fabric {
        Value::Read(fabric) => fabric,
        Value::Unreadable(reason) => {
            let text = format!("cannot read its fabric state: {reason}");
            return Some(Fault::new(
                &rules::GPUS_UNREADABLE,
                Severity::Unknown,
                text,
                "a fabric state",
            ));
        }
        Value::NotRead => return None,
        missing if node.expected.in_domain => {
            return critical(
                &rules::NO_DOMAIN,
                format!("in no domain: fabric state {}", missing.clone().map(|_| "")),
                "a domain",
            );
        }
        _ => return None,
    };
    let unfinished = match fabric.state {
        RegistrationState::NotStarted => Some("not started"),
        RegistrationState::InProgress => Some("still in progress"),
        RegistrationState::Completed => None,
    };
    if let Some(state) = unfinished {
        let boot = node.readings.last().and_then(|reading| reading.boot.as_ref());
        let booting = boot.is_some_and(|boot| boot.uptime_s < limits.registration_grace_s);
        let severity = if booting { Severity::Warning } else { Severity::Critical };
        return Some(Fault::new(
            &rules::REGISTRATION,
            severity,
            format!("fabric registration {state}"),
            "Completed, Success",
        ));
    }
    if !fabric.succeeded() {
        return critical(
            &rules::REGISTRATION,
            format!("fabric registration failed: {}", fabric.status),
            "Completed, Success",
        );
    }
    let faults = fabric.health().into_iter().filter(|field| field.fault);
    match join(faults.map(|field| format!("{}: {}", field.name, field.value)), "; ") {
        faults if !faults.is_empty() => {
            critical(&rules::FABRIC_UNHEALTHY, faults, "no fault in any health field")
        }
        _ if node.expected.in_domain && fabric.cluster_uuid.is_some_and(|uuid| uuid.0 == 0) => {
            critical(
                &rules::NO_DOMAIN,
                "in no domain: its cluster UUID is zero".into(),
                "a cluster UUID",
            )
        }
        _ => None,
    }
}

fn recovery(gpu: &Gpu) -> Option<Fault> {
    let action =
        gpu.recovery_action.get().filter(|action| *action != "None" && gpu.lost.is_none())?;
    Some(Fault::new(
        &rules::GPU_RECOVERY,
        Severity::Critical,
        format!("the driver asks for: {action}"),
        "None",
    ))
}

fn split(node: &Node, gpus: &Gpus) -> Option<Finding> {
    let members = || gpus.devices.iter().filter_map(|gpu| Some((gpu.index, gpu.domain()?)));
    let domains: BTreeSet<_> = members().map(|(_, domain)| domain).collect();
    (domains.len() > 1).then(|| {
        let text = format!("its GPUs are in {} different domains", domains.len());
        let finding = Finding::new(&rules::SPLIT_NODE, Severity::Critical, text).on([node.name]);
        members().fold(finding, |finding, (index, domain)| {
            finding.saw(format!("{} GPU {index}", node.name), domain, "one domain")
        })
    })
}

/// In a rack the fabric manager runs on the switch trays, and without NVSwitches it has no work.
fn service(node: &Node, gpus: &Gpus) -> Option<Finding> {
    let state = gpus
        .fabric_manager
        .get()
        .filter(|state| !["active", "activating"].contains(&state.as_str()))?;
    (!node.expected.in_domain && gpus.devices.iter().any(Gpu::on_nvswitch)).then(|| {
        Finding::new(
            &rules::FABRIC_MANAGER,
            Severity::Critical,
            format!("nvidia-fabricmanager is {state}"),
        )
        .on([node.name])
        .saw(node.name, state, "active")
    })
}
