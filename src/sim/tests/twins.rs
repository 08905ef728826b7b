//! Sweeps of ports whose narrow and wide error counters disagree.

use super::sweeps::{end, healthy, port, swept};
use super::*;
use crate::model::compact::ByName;
use crate::model::subnet::Tally;
use crate::model::value::Value;

const NO_COUNT: u64 = u64::MAX - 39;

fn of_host() -> End {
    end(20, 1)
}

/// The far end of that host's cable, which a sweep first reads in its switch's sum.
fn of_switch() -> End {
    healthy().links.iter().find(|link| link.ends[0] == of_host()).unwrap().ends[1]
}

/// One sweep a minute, in which the counter has these narrow and wide values.
fn sweeps(at: End, name: &str, values: &[(u64, u64)]) -> Snapshot {
    let subnets = Vec::from_iter(values.iter().map(|&(narrow, wide)| {
        let narrow = ByName::from_iter([(name.into(), narrow)]);
        let values = ByName::from_iter([(name.into(), wide)]);
        let mut subnet = healthy();
        port(&mut subnet, at).counters =
            Value::Read(Tally { wide: true, values, narrow: Some(narrow) });
        subnet
    }));
    swept(&Vec::from_iter(&subnets))
}

fn ids(snapshot: &Snapshot) -> Vec<&'static str> {
    let found = findings(snapshot).into_iter().filter(|it| it.severity > Severity::Info);
    found.map(|finding| finding.id).collect()
}

#[test]
fn errors_are_found_in_whichever_width_counts_them() {
    for at in [of_host(), of_switch()] {
        for values in [[(0, 0), (900, 0)], [(0, 0), (0, 900)], [(0, 0), (900, 900)]] {
            let found = findings(&sweeps(at, "symbol_error", &values));
            assert_eq!(brief(&found), ["ib-symbol-errors sim0021 [sim0021 mlx5_1]"], "{values:?}");
            assert_eq!(found[0].evidence[0].observed, "+900 in 60 s");
        }
        assert_eq!(ids(&sweeps(at, "link_downed", &[(55, 0), (60, 0)])), ["ib-link-flap"]);
        assert_eq!(ids(&sweeps(at, "symbol_error", &[(9000, 0)])), ["ib-lifetime-errors"]);
    }
}

#[test]
fn only_a_wide_counter_that_has_kept_up_sees_past_a_full_narrow_one() {
    let judged = |values| ids(&sweeps(of_host(), "symbol_error", values));
    assert_eq!(judged(&[(65_535, 0); 2]), ["ib-counter-saturated"]);
    assert_eq!(judged(&[(65_535, 70_000); 2]), [""; 0]);
    assert_eq!(
        judged(&[(65_535, 10), (65_535, 910)]),
        ["ib-symbol-errors", "ib-counter-saturated"]
    );
}

#[test]
fn clearing_one_width_is_no_rise_and_hides_none() {
    let judged = |values| ids(&sweeps(of_switch(), "port_rcv_errors", values));
    assert_eq!(judged(&[(90, 90), (0, 90)]), [""; 0]);
    assert_eq!(judged(&[(90, 90), (90, 0)]), [""; 0]);
    assert_eq!(judged(&[(900, 900), (0, 1400)]), ["ib-crc-errors"]);
}

#[test]
fn a_value_just_below_2_to_the_64_is_no_count() {
    let judged = |values| ids(&sweeps(of_host(), "port_rcv_errors", values));
    assert_eq!(judged(&[(0, NO_COUNT)]), [""; 0]);
    assert_eq!(judged(&[(0, 0), (0, NO_COUNT)]), [""; 0]);
    assert_eq!(judged(&[(0, NO_COUNT), (500, NO_COUNT)]), ["ib-crc-errors"]);
    assert_eq!(judged(&[(65_535, NO_COUNT); 2]), ["ib-counter-saturated"]);
}

#[test]
fn a_saved_sweep_without_the_narrow_counters_opens_a_window_only_for_the_wide_ones() {
    let judged = |values| {
        let mut snapshot = sweeps(of_host(), "symbol_error", values);
        let ports = snapshot.subnets[0].devices.iter_mut().flat_map(|device| &mut device.ports);
        for tally in ports.filter_map(|port| port.counters.get_mut()) {
            tally.narrow = None;
        }
        ids(&snapshot)
    };
    assert_eq!(judged(&[(9000, 0); 2]), ["ib-lifetime-errors"]);
    assert_eq!(judged(&[(9000, 9000); 2]), [""; 0]);
    assert_eq!(judged(&[(0, 0), (900, 900)]), ["ib-symbol-errors"]);
}

#[test]
fn a_switch_is_read_port_by_port_only_in_the_widths_that_its_sums_call_for() {
    let sent = |values| {
        let snapshot = sweeps(of_switch(), "port_xmit_discards", &[values]);
        snapshot.subnets[0].sweep.as_ref().unwrap().datagrams.sent
    };
    let subnet = healthy();
    let linked = subnet.links.iter().flat_map(|link| link.ends);
    let ports = linked.filter(|end| end.guid == of_switch().guid).count() as u64;
    assert_eq!(sent((0, 5)) - sent((0, 0)), ports);
    // The wide sum is then not asked for.
    assert_eq!(sent((5, 5)) - sent((0, 0)), 2 * ports - 1);
}
