//! Devices of one model whose firmware differs, where another tool's file gives it.

use std::collections::BTreeMap;

use super::Seen;
use crate::fabric::Fabric;
use crate::model::check::Check;
use crate::model::finding::Severity::Info;
use crate::model::rules;
use crate::model::subject::Subject;
use crate::model::subnet::End;
use crate::model::votes::commonest;
use crate::rules::Found;
use crate::rules::fault::Fault;

pub fn judge(fabric: &Fabric, found: &mut Found) {
    for subnet in &fabric.wiring.current {
        let mut models = BTreeMap::<_, Vec<_>>::new();
        for device in subnet.devices.iter().filter(|it| it.is_switch() || it.is_host_adapter()) {
            let end = End { guid: device.guid, port: u8::from(!device.is_switch()) };
            // A host's own reading knows the board too, and has a rule of its own.
            if let Some(firmware) = device.firmware.as_ref().filter(|_| fabric.owner(end).is_none())
            {
                models.entry(device.device_id).or_default().push((firmware, end));
            }
        }
        for mut devices in models.into_values() {
            found.coverage.ran(Check::Firmware, Subject::Run, subnet.time());
            let Some(usual) = commonest(devices.iter().map(|(firmware, _)| *firmware)) else {
                continue;
            };
            devices.sort();
            for same in devices.chunk_by(|a, b| a.0 == b.0).filter(|same| same[0].0 != usual) {
                let seen = Seen::Firmware { own: same[0].0.clone(), usual: usual.clone() };
                let fault = Fault::new(&rules::SUBNET_FIRMWARE, Subject::Group, Info, seen);
                found.add(fault.at(same.iter().map(|(_, end)| *end)));
            }
        }
    }
}
