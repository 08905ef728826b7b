//! Which switch chips can carry planes, and which of them share a chassis.

use std::collections::{BTreeMap, BTreeSet};

use crate::fabric::sets::Sets;
use crate::model::ids::Guid;
use crate::model::platform::QUANTUM_3;
use crate::model::subnet::{Device, Link, Subnet};

/// "MF0;leaf0:Q3400_RA" and 2, from `MF0;leaf0:Q3400_RA/U2`.
pub fn split_name(device: &Device) -> Option<(&str, u8)> {
    let (chassis, number) = device.description.trim().rsplit_once("/U")?;
    Some((chassis, number.parse().ok().filter(|number| (1..=8).contains(number))?))
}

fn is_model(device: &Device, start: &str) -> bool {
    device.description.rsplit_once(':').is_some_and(|(_, model)| model.starts_with(start))
}

/// The Q3400 and the Q3450 have four.
pub fn has_a_chip_for_each_plane(switch: &Device) -> bool {
    is_model(switch, "Q34")
}

pub fn is_xdr(link: &Link) -> bool {
    link.rate.get().is_some_and(|rate| rate.speed == "XDR")
}

/// A listing may lack the device id, and an old tool shows XDR as a lower speed.
pub fn xdr_chips(subnet: &Subnet) -> Vec<&Device> {
    let at_xdr = subnet.links.iter().filter(|link| is_xdr(link)).flat_map(|link| link.ends);
    let at_xdr: BTreeSet<_> = at_xdr.map(|end| end.guid).collect();
    let switches = subnet.devices.iter().filter(|device| device.is_switch());
    let chips = switches.filter(|switch| {
        switch.device_id == Some(QUANTUM_3)
            || at_xdr.contains(&switch.guid)
            || is_model(switch, "Q3")
            || is_model(switch, "QM3")
    });
    chips.collect()
}

/// Joins the chips that share a system GUID, or a name before `/U`.
pub fn join_chips(subnet: &Subnet, chips: &[&Device], chassis: &mut Sets<Guid>) {
    let mut by_system = BTreeMap::<_, Vec<_>>::new();
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    for chip in chips {
        if let Some(system) = chip.system_guid.filter(|guid| guid.0 != 0) {
            by_system.entry(system).or_default().push(chip.guid);
        }
        if let Some((name, number)) = split_name(chip) {
            by_name.entry(name).or_default().push((number, chip.guid));
        }
    }
    for chips in by_system.into_values() {
        chassis.join_all(chips);
    }
    // Switches that nobody has named all have the same name.
    for named in by_name.into_values() {
        if BTreeSet::from_iter(named.iter().map(|(number, _)| number)).len() == named.len() {
            chassis.join_all(named.into_iter().map(|(_, guid)| guid));
        }
    }
    // A cable keeps to its plane, so only a link inside a chassis joins chips of different numbers.
    for link in subnet.links.iter().filter(|link| !is_xdr(link)) {
        let [Some((name, number)), Some((far_name, far_number))] = link.ends.map(|end| {
            let place = chips.binary_search_by_key(&end.guid, |chip| chip.guid).ok()?;
            split_name(chips[place]).filter(|_| has_a_chip_for_each_plane(chips[place]))
        }) else {
            continue;
        };
        if name == far_name && number != far_number {
            chassis.join(link.ends[0].guid, link.ends[1].guid);
        }
    }
}
