//! ibdiagnet's folder, as `--from` takes it.

use crate::support::{Ran, Site, repository};

/// One run's files, less the rows that had no answer.
fn site() -> Site {
    let site = Site::new();
    let seeds = repository("fuzz/seeds");
    site.sh(&format!(
        r#"mkdir run; cd run
        cp {seeds:?}/optics.cables ibdiagnet2.cables; cp {seeds:?}/optics.net_dump_ext ibdiagnet2.net_dump_ext
        sed /START_PM_INFO/,/END_PM_INFO/d {seeds:?}/readings-ibdiagnet2.db_csv >ibdiagnet2.db_csv
        head -2 ibdiagnet2.cables >ibdiagnet2.pm; echo Summary >ibdiagnet2.log"#
    ))
    .exits(0);
    site
}

#[test]
fn the_folder_its_files_and_its_database_give_one_result() {
    let site = site();
    let report = |from: &str| {
        site.sh(&format!(
            "fabvet --config /dev/null --json sweep --from {from} | jq '[.findings, .coverage]'"
        ))
        .out
    };
    let ran = site.run("sweep -v --from run");
    let ran = ran
        .says("effective bit error rate 2e-10")
        .says("node1 mlx5_0")
        .says("not in ibdiagnet's file");
    ran.never_says("ibdiagnet2.pm").never_says("ibdiagnet2.log");
    let whole = report("run");
    assert_eq!([report("run/*"), report("run/ibdiagnet2.db_csv")], [whole.clone(), whole.clone()]);
    site.sh("gzip run/*").exits(0);
    assert_eq!(report("run"), whole);
}

#[test]
fn an_older_file_in_the_folder_is_named_and_not_judged() {
    let site = site();
    site.sh("sed -i s/2026-03-01/2026-02-13/ run/*.net_dump_ext").exits(0);
    site.run("sweep -v --from run")
        .says("ibdiagnet2.net_dump_ext (it is of another run")
        .never_says("2e-10");
    site.run("sweep --from run/ibdiagnet2.pm").exits(3).says("give the db_csv or its whole folder");
}

#[test]
fn no_key_reaches_a_snapshot_or_the_history() {
    let site = site();
    site.run("collect --from run -o snapshot.json").exits(0);
    site.run("record --from run --history h.db").exits(0);
    let stored = site.sh("cat snapshot.json; sqlite3 h.db .dump \"select writefile('b.gz', snapshot) from baselines\"; zcat b.gz");
    stored.says("node1 mlx5_0").never_says("5ec2e7").never_says("6210279");
}

#[test]
fn two_runs_make_a_window() {
    let site = Site::new();
    let seed = repository("fuzz/seeds/readings-ibdiagnet2.db_csv");
    site.sh(&format!("cp {seed:?} a.db_csv; sed 's/10:00:00/10:05:00/; s/65535,0,0,7,/65535,0,0,907,/' a.db_csv >b.db_csv")).exits(0);
    let crc = site.run("--json sweep --from b.db_csv a.db_csv").exits(2).finding("ib-crc-errors");
    assert!(crc["summary"].to_string().contains("900"), "{crc}");
}

/// One run, in whose pause the adapter's count of 7000 CRC errors rose by this many.
fn with_a_pause(arguments: &str, errors: u32) -> Ran {
    let site = Site::new();
    let seed =
        std::fs::read_to_string(repository("fuzz/seeds/readings-ibdiagnet2.db_csv")).unwrap();
    let header = seed.lines().find(|line| line.contains("SymbolErrorCounter")).unwrap();
    let header = Vec::from_iter(header.split(',').take(14)).join(",");
    let row = format!("0x0200000000000020,1,0,0,0,{errors},0,0,0,0,0,0,0,0");
    let run = seed.replace("65535,0,0,7,", "0,0,0,7000,");
    let run = run.replace(r#"+0100","""#, &format!(r#"+0100","{arguments}""#));
    site.write("a.db_csv", format!("{run}\nSTART_PM_DELTA\n{header}\n{row}\nEND_PM_DELTA\n"));
    site.run("--json sweep --from a.db_csv")
}

#[test]
fn the_pause_of_one_run_is_a_window() {
    for arguments in ["-pc --pm_pause_time 600", "--pm_pause_time=600"] {
        with_a_pause(arguments, 900).exits(2).says("900 CRC-bearing errors in 10 min");
        with_a_pause(arguments, 0).never_says("ib-lifetime-errors").never_says("ib-crc-errors");
    }
    with_a_pause("--pm_pause_time 600", 9000).exits(2).says("9000 CRC-bearing errors");
}

#[test]
fn the_usual_second_shows_errors_and_does_not_outrank_a_total() {
    with_a_pause("", 20).exits(2).says("20 CRC-bearing errors in 1");
    with_a_pause("", 0).says("port_rcv_errors 7000");
}

#[test]
fn a_blank_counter_and_a_skipped_stage_are_not_checked_and_advise_nothing() {
    let site = Site::new();
    let seed = repository("fuzz/seeds/readings-ibdiagnet2.db_csv");
    site.sh(&format!(
        "sed 's/65535,0,0,7,/0,0,0,N\\/A,/; /START_SM_INFO/,/END_SM_INFO/d' {seed:?} >a.db_csv"
    ))
    .exits(0);
    let ran = site
        .run("--json sweep --from a.db_csv")
        .never_says("perfquery -R")
        .never_says("subnet-no-manager");
    ran.says("some error counters of 1 port (blank").says("the subnet managers (not in");
}

#[test]
fn a_receiver_is_called_slow_only_if_its_load_is_known() {
    let site = Site::new();
    let seed = repository("fuzz/seeds/readings-ibdiagnet2.db_csv");
    for (sent, is_slow) in [("200", true), ("N/A", false)] {
        let edit = format!("s/10:00:00/10:01:00/; s|,100,55,100,|,{sent},4000000000,{sent},|");
        site.sh(&format!("cp {seed:?} a.db_csv; sed '{edit}' a.db_csv >b.db_csv")).exits(0);
        let queue = site.run("--json sweep --from a.db_csv b.db_csv").finding("subnet-congestion");
        assert_eq!(
            queue["summary"].to_string().contains("the receiver is slow"),
            is_slow,
            "{queue}"
        );
    }
}
