//! Inputs past a limit, under a cap of 1 GB of memory.

use crate::support::Site;

#[test]
fn each_input_past_its_limit_is_refused_by_name() {
    let site = Site::new();
    site.write("small.toml", "[limits]\nlargest_input_mb = 8\n");
    site.sh(
        "head -c 70M /dev/zero | gzip -1 >zeros.gz; mkdir -p deep/1/2/3/4/5/6/7/8
             (echo StartDevice,StartPort,EndDevice,EndPort; yes a,1,b,2 | head -2000001) >rows.csv",
    )
    .exits(0);
    site.write(
        "nested.json",
        format!(
            "{{\"schema\": \"fabvet.snapshot/1\", \"readings\": [{{\"host\": {{\"x\": {}",
            "[".repeat(1 << 20)
        ),
    );
    site.write(
        "nested.xml",
        format!(
            "<nvidia_smi_log>{}{}</nvidia_smi_log>",
            "<gpu>".repeat(200_000),
            "</gpu>".repeat(200_000)
        ),
    );
    site.write("nested.toml", format!("x = {}", "[".repeat(1 << 20)));
    site.write("folded", "n[1-60000]x[1-8]: Fabric\nn[1-60000]x[1-8]: State : Completed\nn[1-60000]x[1-8]: Status : Success\n");
    site.write("loop.conf", "Include loop.conf\n");
    site.write("t.conf", "BlockName=a Nodes=n1\nBlockSizes=1\n");
    for (arguments, words) in [
        ("check --from zeros.gz", "limit of 8 MiB"),
        ("check --from /dev/zero", "limit of 8 MiB"),
        ("check --from deep", "more than 6 folders deep"),
        ("check --from nested.json", "nested.json: line 1"),
        ("check --from n1=nested.xml", "limit of 64"),
        ("check --from folded", "limit of 131072 nodes"),
        ("verify zeros.gz", "limit of 64 MiB"),
        ("verify t.conf --slurm-conf loop.conf", "limit of 1000 files"),
        ("cables --from deep --plan rows.csv", "limit of 2000000 rows"),
        ("check -w 'n[1-9999]m[1-9999]'", "more than 500000 names"),
    ] {
        site.sh(&format!("ulimit -v 1000000; timeout 120 fabvet --config small.toml {arguments}"))
            .says(words)
            .exits(3);
    }
    site.sh("ulimit -v 1000000; fabvet config --config nested.toml").exits(3).says("recurs");
}

#[test]
fn a_log_of_endless_distinct_errors_fits_in_bounded_memory() {
    let lines = r#"awk 'BEGIN { for (i = 0; i < 150000; i++) print "h" i ":1:1 [0] x NCCL WARN NET/IB: Got completion from peer p" i "<1> with status=12" }'"#;
    let ran = Site::new().sh(&format!(
        "ulimit -v 250000; ({lines}; head -c 300M /dev/zero) | fabvet triage --config /dev/null"
    ));
    ran.exits(3).says("between h0 and p0").says("110000 lines past the limit");
}
