//! The sequence of `history`.

use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;

use crate::answers::history::{DETAILED, Recorded, subject};
use crate::fabric::Fabric;
use crate::fabric::directory::NotNamed;
use crate::model::limits::hours_before;
use crate::model::settings::Settings;
use crate::model::snapshot::Snapshot;
use crate::model::text::{plural, span};
use crate::report::Report;
use crate::report::silences::SilenceState;
use crate::store::history::{self, Cause, History, HistoryError};
use crate::verdict::Verdict;
use crate::words::coverage::Coverage;
use crate::words::{self, Account, first_few, moment};

#[derive(Clone, Copy)]
pub enum Since {
    /// Before the newest reading.
    Span(Duration),
    Time(Timestamp),
}

#[derive(Debug, thiserror::Error)]
pub enum Unanswered {
    #[error(transparent)]
    File(#[from] HistoryError),
    #[error("{name}: {why}")]
    Name { name: String, why: NotNamed },
    #[error("nothing was recorded in that time; the last reading is of {}", moment(*.last))]
    Period { last: Timestamp },
    #[error("one reading shows no change; record again")]
    NoWindow,
}

pub struct Question<'a> {
    pub name: Option<&'a str>,
    pub since: Option<Since>,
    pub settings: &'a Settings,
}

pub fn ask(path: &Path, question: &Question) -> Result<Report, Unanswered> {
    history::read(path, |history| answer(history, question))?
}

fn answer(history: &History, question: &Question) -> Result<Result<Report, Unanswered>, Cause> {
    let (first, last) = history.first_and_last()?.ok_or(Cause::Empty)?;
    let period = match question.since {
        None => first,
        Some(Since::Span(span)) => hours_before(last, span.as_secs_f64() / 3600.0),
        Some(Since::Time(time)) => time,
    }..=last;
    let Some(extent) = history.extent(&period)? else {
        return Ok(Err(Unanswered::Period { last }));
    };
    if !history.has_a_window()? {
        return Ok(Err(Unanswered::NoWindow));
    }
    let ports = history.ports()?;
    let named = question.name.map(|name| {
        let found = subject::ports_of_links(&ports.known, name);
        found.map_err(|why| Unanswered::Name { name: name.to_owned(), why })
    });
    let subject = match named.transpose() {
        Ok(subject) => subject,
        Err(unknown) => return Ok(Err(unknown)),
    };
    let subject = subject.as_deref();
    let recorded = Recorded { known: &ports.known, extent, subject, settings: question.settings };
    // A repair may be marked after the last reading of a link's ports.
    let links =
        recorded.links(history.events(&ports, &(*period.start()..=Timestamp::MAX), subject)?);
    let ranked = recorded.rank(&links);
    let mut watches = Vec::new();
    for entry in ranked.iter().take(DETAILED) {
        let first_errors = entry.link.errors.iter().filter_map(|errors| errors.rises.first());
        let since = first_errors.map(|rise| rise.from).min().unwrap_or(last);
        let of_ends = entry.link.ends.iter().map(|end| history.watches(end, &period, since));
        watches.push(of_ends.collect::<Result<_, _>>()?);
    }
    let detailed = ranked.iter().take(DETAILED).flat_map(|entry| entry.link.ends.clone());
    let probed = subject.map_or_else(|| detailed.collect(), <[_]>::to_vec);
    let probes = history.probes(&ports, &period, &probed)?;
    let (mut view, findings) = recorded.answer(ranked, &watches, &probes);
    if let Some(node) = question.name.and_then(|name| subject::node_named(&ports.known, name)) {
        view.gpus = history.gpu_results(node, &period)?;
    }

    let nothing = Snapshot { simulated: history.is_simulated()?, ..Snapshot::default() };
    let fabric = Fabric::without_past(&nothing, question.settings);
    let mut account = Account::new(&fabric, &Verdict::default());
    account.add(findings.into_iter().chain(recorded.outages(&links)), question.settings);
    describe(&recorded, &mut account.coverage);
    let mut report = Report::new(&fabric, account);
    for row in report.silences.iter_mut().filter(|row| row.state == SilenceState::Unmatched) {
        row.problem =
            subject::ports_named(&ports.known, &row.silence.on).err().map(|it| it.to_string());
    }
    // A silence on something else than the subject is of no interest here.
    report.silences.retain(|row| subject.is_none() || row.findings > 0 || row.problem.is_some());
    // The program ends here, and freeing a large fabric's ports one by one takes time.
    std::mem::forget(ports);
    Ok(Ok(Report { history: Some(view), ..report }))
}

/// Says what the history has not looked at, so that a lack of events there is not taken for health.
fn describe(recorded: &Recorded, coverage: &mut Coverage) {
    let last = recorded.extent.last;
    let hours = recorded.settings.limits.reading_age_hours;
    coverage.did(words::history::extent(&recorded.extent));
    let now = Timestamp::now();
    if last < hours_before(now, hours) {
        let age = span(now.duration_since(last).unsigned_abs());
        coverage.skipped(format!("the {age} since the last reading"));
    }
    let blind = recorded.ports_where(|up_at, counted_at| counted_at < Some(up_at));
    let gone = recorded.ports_where(|up_at, _| up_at < hours_before(last, hours));
    let lacks =
        [(blind, "whose counters are stuck or unread"), (gone, "not seen with a link lately")];
    for (ports, what) in lacks.into_iter().filter(|(ports, _)| !ports.is_empty()) {
        let count = plural(ports.len(), "port");
        coverage.skipped(format!("{count} {what} ({})", first_few(ports.iter(), 3)));
    }
}
