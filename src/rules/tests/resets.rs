//! Reboots, resets, steps of the clock, chance, and error rates that are young.

use jiff::SignedDuration;

use super::cluster::{ADAPTER, Cluster, LEAF, node};
use super::{HEALTHY, judge};
use crate::model::check::Check;
use crate::model::finding::Severity;
use crate::model::snapshot::{Boot, Source};

const NOTHING: [&str; 0] = [];

fn alarms(change: impl FnOnce(&mut Cluster)) -> Vec<&'static str> {
    let mut cluster = HEALTHY.clone();
    change(&mut cluster);
    cluster.snapshot.normalise();
    let faults = judge(&cluster).faults;
    faults.iter().filter(|it| it.severity > Severity::Info).map(|it| it.rule.id).collect()
}

impl Cluster {
    /// `NODE` boots half a minute before its last readings.
    fn reboot(&mut self) {
        for source in [Source::Sysfs, Source::Nvml, Source::Mlxlink] {
            self.last(source).boot = Some(Boot { id: "again".into(), uptime_s: 30.0 });
        }
    }

    /// The total in the last sweep.
    fn swept_count(&mut self, device: &str, port: u8, name: &str, total: u64) {
        let tally = self.swept(device, port).counters.get_mut().unwrap();
        tally.values.extend([(name.to_owned(), total)]);
    }

    /// Each of the four leaves counts this at `NODE`'s cable.
    fn count_at_its_leaves(&mut self, name: &str, total: u64) {
        for rail in 0..4 {
            self.swept_count(&format!("sim-leaf-01-{rail}"), 3, name, total);
        }
    }
}

#[test]
fn errors_since_a_boot_are_new_and_those_that_outlived_it_or_came_of_training_are_not() {
    let after_a_boot = |totals| {
        alarms(|cluster| {
            cluster.reboot();
            cluster.counts("port_rcv_errors", totals);
        })
    };
    for totals in [[0, 80], [950, 900], [65_535, 80], [5000, 5080]] {
        assert_eq!(after_a_boot(totals), ["ib-crc-errors"], "{totals:?}");
    }
    for totals in [[950, 0], [950, 3], [5000, 5000], [5000, 5003]] {
        assert_eq!(after_a_boot(totals), NOTHING, "{totals:?}");
    }
}

#[test]
fn a_reboot_hides_no_flaps_or_errors_of_one_cable_whether_its_host_is_read_or_not() {
    for is_read in [true, false] {
        let beside_a_boot = |name, total| {
            alarms(|cluster| {
                cluster.reboot();
                cluster.snapshot.readings.retain(|_| is_read);
                cluster.snapshot.probes.clear();
                cluster.snapshot.copies.clear();
                cluster.count_at_its_leaves("link_downed", 2);
                cluster.count_at_its_leaves("symbol_error", 20);
                cluster.swept_count(LEAF, 3, name, total);
            })
        };
        assert_eq!(beside_a_boot("port_rcv_errors", 3), NOTHING);
        assert_eq!(beside_a_boot("port_rcv_errors", 80), ["ib-crc-errors"]);
        assert_eq!(beside_a_boot("symbol_error", 80), ["ib-symbol-errors"]);
        assert_eq!(beside_a_boot("link_downed", 200), ["ib-link-flap"]);
    }
}

#[test]
fn nvlink_errors_since_a_reset_or_a_boot_are_new() {
    assert_eq!(alarms(|cluster| cluster.nvlink_recoveries([500, 2])), ["nvlink-errors"]);
    let after_a_boot = |totals| {
        alarms(|cluster| {
            cluster.reboot();
            cluster.nvlink_recoveries(totals);
        })
    };
    assert_eq!(after_a_boot([500, 40]), ["nvlink-errors"]);
    assert_eq!(after_a_boot([500, 0]), NOTHING);
    assert!(!after_a_boot([0, 1]).contains(&"nvlink-errors"));
}

#[test]
fn a_step_of_the_clock_neither_turns_a_window_round_nor_dilutes_it() {
    for minutes in [-2, 600] {
        let found = alarms(|cluster| {
            cluster.counts("port_rcv_errors", [0, 30]);
            let reading = cluster.last(Source::Sysfs);
            reading.time = reading.time.map(|time| time + SignedDuration::from_mins(minutes));
        });
        assert!(found.contains(&"ib-crc-errors"), "{minutes}: {found:?}");
    }
}

#[test]
fn chance_explains_a_few_symbol_errors_and_no_crc_error() {
    let with = |name, total| alarms(|cluster| cluster.swept_count(ADAPTER, 1, name, total));
    assert_eq!(with("symbol_error", 2), NOTHING);
    assert_eq!(with("symbol_error", 5), ["ib-symbol-errors"]);
    assert_eq!(with("port_rcv_errors", 1), ["ib-crc-errors"]);
}

#[test]
fn a_young_error_rate_is_judged_once_no_wait_can_save_it_and_never_clears_a_link() {
    let after_20_minutes = |cluster: &mut Cluster, rate| {
        cluster.phy().symbol_ber = Some(rate);
        cluster.phy().minutes_counted = Some(20.0);
    };
    assert_eq!(alarms(|cluster| after_20_minutes(cluster, 1e-12)), ["ib-phy-ber"]);
    assert_eq!(alarms(|cluster| after_20_minutes(cluster, 1e-13)), NOTHING);
    let mut cluster = HEALTHY.clone();
    assert!(judge(&cluster).coverage.has(Check::PhyErrorRates, &node()));
    after_20_minutes(&mut cluster, 0.0);
    assert!(!judge(&cluster).coverage.has(Check::PhyErrorRates, &node()));
}
