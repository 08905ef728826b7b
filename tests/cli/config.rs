//! What `config` writes can be read back, and says the same.

use crate::support::Site;

#[test]
fn learnt_settings_keep_every_value_and_the_old_file_and_are_safe_on_a_terminal() {
    let site = Site::new();
    site.saved("sound", ".");
    let old = r#"# Ask Kim before changing this.
        adaptive_routing = false
        history = "it's \"a\\b\"\u0085.db"
        limits = { ber_warning = 1e-9, ber_plain_warning = 5e-14 }
        [[expect]]
        nodes = "other"
        port_rate_gbps = { "mlx5\u202e" = 200 }
        [[silence]]
        on = "sim0003"
        until = 2099-01-01
        reason = "OPS\u200b-1\nno_mads = false\t\u001b[2J  ""#;
    site.write("fabvet.toml", old);
    let before = site.run("config --json").exits(0).json();
    for command in ["config --learn --from sound", "config"] {
        let printed = site.run(command).exits(0).out;
        assert!(printed.chars().all(|c| c == '\n' || (' '..='~').contains(&c)), "{printed}");
        let previous = site.read("fabvet.toml");
        site.run(&format!("{command} -o fabvet.toml")).exits(0);
        assert_eq!(site.read("fabvet.toml.bak"), previous);
        let after = site.run("config --json").exits(0).json();
        for key in ["adaptive_routing", "history", "silence"] {
            assert_eq!(after[key], before[key], "{key}");
        }
        assert_eq!(after["expect"][0]["uplink_gbps"], 400.0);
        assert_eq!(after["expect"][1], before["expect"][0]);
        assert!(site.read("fabvet.toml").contains("ber_plain_warning = "));
        site.run("check --from sound").exits(0);
    }
}

#[test]
fn only_the_chosen_adapters_are_learnt() {
    let site = Site::new();
    site.saved("sound", "only_hosts");
    let learnt = site.run("config --learn --json --from sound --adapters mlx5_0,mlx5_1").json();
    assert_eq!(learnt["expect"][0]["ports"].as_array().unwrap().len(), 2);
}

#[test]
fn config_shows_what_is_set_and_a_dozen_limits_and_all_shows_the_rest() {
    let site = Site::new();
    site.write(
        "fabvet.toml",
        "drain = true\nca = 'mlx5_2'\n[limits]\nsweep_retries = 2\nfan_out = 8\n",
    );
    let before = site.run("config --json").json();
    let shown = site.run("config").exits(0).says("drain = true\n").says("ca = \"mlx5_2\"");
    let shown = shown.says("\nsweep_retries = 2").says("\nfan_out = 8").never_says("no_mads").out;
    assert_eq!(
        shown.lines().filter(|line| line.starts_with('#') && line.contains(" = ")).count(),
        11
    );
    assert!(shown.lines().count() < 50, "{shown}");
    site.run("config -o fabvet.toml").exits(0);
    assert_eq!(site.run("config --json").json(), before);
    site.run("config --all")
        .says("\nlane_spread_db = 2.0")
        .says("no_mads = false")
        .says("# Source: ");
}

#[test]
fn a_file_that_names_a_constant_opens_and_another_value_is_said_to_be_unused() {
    let site = Site::new();
    site.write("fabvet.toml", "[limits]\nshared_cause_links = 3.0\nrepair_idle_s = '1m'\n");
    assert_eq!(site.run("config").exits(0).err, "");
    site.write("fabvet.toml", "[limits]\nshared_cause_links = 30\n");
    site.run("config").exits(0).says("shared_cause_links is a constant");
}

#[test]
fn a_fact_about_the_site_is_the_default_of_its_option() {
    crate::need!(nvml);
    let site = Site::new();
    site.rack(1, 1..=2);
    site.saved("sound", "only_sweeps | .copies = []");
    let guid = &site.report("sound").json()["subnets"][0]["devices"][0]["guid"];
    site.write("names", format!("{} \"renamed\"\n", guid.as_str().unwrap()));
    let nvml = crate::support::lab::nvml_double("").unwrap();
    let launcher = "launcher = 'env -C {node} NVML_SCENARIO=.nvml'";
    site.write(
        "fabvet.toml",
        format!(
            "{launcher}\nnvml_lib = {nvml:?}\nnode_name_map = 'names'\nm_key_file = 'absent'\n"
        ),
    );
    let check = "check -w node1,node2 --sysfs /proc/self/cwd/sys";
    site.run(check).exits(0).says("2 of 2 nodes: nvlink");
    site.run(&format!("{check} --launcher 'false {{node}}'")).exits(3);
    site.run(&format!("{check} --sweep")).exits(3).says("absent: ");
    site.run("cables --from sound -v").says("renamed");
    site.write("fabvet.toml", "pkey = 32769\nsl = 3\n[limits]\nreading_age_hours = 5");
    site.run("config").exits(0).says("pkey = 0x8001");
    for (wrong, why) in [
        ("\nsl = 16", "line 2: sl must be from 0 to 15"),
        ("pkey = 0x8000", "pkey must be the key itself"),
        ("\n\nport = 'one'", "line 3"),
        ("nvml_library = 'x'", "`nvml_lib`"),
        ("launcher = 'shh'", "give ssh, srun"),
    ] {
        site.write("fabvet.toml", wrong);
        site.run("config").exits(3).says(why);
    }
}
