//! The committed files that come from the code. `make generate` rewrites them.

use std::collections::BTreeMap;
use std::path::Path;
use std::{env, fs};

use clap::CommandFactory;
use clap_complete::Shell;
use schemars::generate::SchemaSettings;

use super::Cli;
use crate::model::counter::PORT_COUNTERS;
use crate::model::limits::{LIMITS, Limits};
use crate::model::rules;
use crate::model::snapshot::Snapshot;
use crate::report::Report;

type Files = BTreeMap<String, String>;

const FOLDERS: [&str; 4] = ["man", "completions", "docs/schemas", "docs/reference"];

fn man_pages(command: &clap::Command, files: &mut Files) {
    let (page, mut roff) = (clap_mangen::Man::new(command.clone()), Vec::new());
    page.render(&mut roff).unwrap();
    files.insert(format!("man/{}", page.get_filename()), String::from_utf8(roff).unwrap());
    for command in command.get_subcommands().filter(|command| !command.is_hide_set()) {
        man_pages(command, files);
    }
}

fn completions(files: &mut Files) {
    for (shell, name) in
        [(Shell::Bash, "fabvet.bash"), (Shell::Zsh, "_fabvet"), (Shell::Fish, "fabvet.fish")]
    {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Cli::command(), "fabvet", &mut script);
        files.insert(format!("completions/{name}"), String::from_utf8(script).unwrap());
    }
}

fn schemas(files: &mut Files) {
    let settings = SchemaSettings::draft2020_12;
    for (name, schema) in [
        ("report", settings().for_serialize().into_generator().into_root_schema_for::<Report>()),
        ("snapshot", settings().into_generator().into_root_schema_for::<Snapshot>()),
    ] {
        let text = serde_json::to_string_pretty(&schema).unwrap() + "\n";
        files.insert(format!("docs/schemas/{name}-1.json"), text);
    }
}

fn reference(files: &mut Files) {
    let mut page = |name: &str, head: &str, body: String| {
        let text = format!("<!-- Written by `make generate`. -->\n# {head}\n{body}");
        files.insert(format!("docs/reference/{name}.md"), text);
    };
    let findings = rules::ALL.iter().map(|rule| {
        format!(
            "\n## {}\n\n**{}.** {}\n\nNext: {}\n",
            rule.id, rule.title, rule.meaning, rule.action
        )
    });
    page("findings", "Findings\n\n`fabvet explain ID` prints the same text.", findings.collect());

    let limits = LIMITS.iter().map(|limit| {
        let default = *(limit.field)(&mut Limits::default());
        format!("| `{}` | {default:?} | {} | {} |\n", limit.name, limit.meaning, limit.source)
    });
    let head = "Limits\n\nSet them under `[limits]` in the [settings](../settings.md).\n\n\
                | Name | Default | Meaning | Source |\n|---|---|---|---|";
    page("limits", head, limits.collect());

    let counters = PORT_COUNTERS.iter().map(|(name, counter)| {
        let [vcrc, icrc] = [counter.vcrc, counter.icrc].map(|can| if can { "yes" } else { "no" });
        format!("| `{name}` | {:?} | {vcrc} | {icrc} | {} |\n", counter.class, counter.holds)
    });
    let head = "Port counters\n\n| Name | Class | Can hold VCRC | Can hold ICRC | Counts |\n|---|---|---|---|---|";
    page("counters", head, counters.collect());
}

#[test]
fn committed_files_match_the_code() {
    let (mut files, mut command) = (Files::new(), Cli::command());
    command.build();
    man_pages(&command, &mut files);
    [completions, schemas, reference].iter().for_each(|add| add(&mut files));

    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    if env::var_os("FABVET_GENERATE").is_some() {
        for folder in FOLDERS.map(|folder| root.join(folder)) {
            let _ = fs::remove_dir_all(&folder);
            fs::create_dir_all(folder).unwrap();
        }
        files.iter().for_each(|(name, text)| fs::write(root.join(name), text).unwrap());
    }
    for (name, text) in &files {
        let committed = fs::read_to_string(root.join(name)).unwrap_or_default();
        assert!(committed == *text, "{name} is out of date: run `make generate`");
    }
    let present: usize = FOLDERS.iter().map(|f| fs::read_dir(root.join(f)).unwrap().count()).sum();
    assert_eq!(present, files.len(), "a generated file is left over: run `make generate`");
}
