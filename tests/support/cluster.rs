//! Steps on the login node of a cluster with real Slurm and sshd.

use super::Site;

/// Runs the steps in a cluster. There, `save NAME ARGUMENTS` keeps fabvet's JSON and its messages.
/// The site's file `before`, if it has one, sets the lab's environment.
pub fn cluster(site: &Site, nodes: u32, steps: &str) {
    let preamble = r#"set -e
        save() { local name=$1; shift; fabvet --config fabvet.toml --json "$@" >"$name" 2>"$name.err" || true; }
        until_true() { for try in $(seq 300); do eval "$1" && return; sleep 0.2; done; echo "never: $1" >&2; false; }"#;
    if !site.path("fabvet.toml").exists() {
        site.write("fabvet.toml", "[limits]\nconnect_timeout_s = 10\n");
    }
    site.script("steps", &format!("{preamble}\n{steps}"));
    site.sh(&format!(
        "[[ ! -e before ]] || . ./before; $AROUND cluster-lab -n {nodes} -r . -- ./steps"
    ))
    .exits(0);
}
