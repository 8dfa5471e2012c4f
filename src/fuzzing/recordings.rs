//! Recordings, through the reports, queries and merging of `stat report`, and through `compare -i`.

use std::fs;
use std::hint::black_box;
use std::path::PathBuf;
use std::time::Duration;

use serde::de::IgnoredAny;

use super::{print_error, scratch};
use crate::aggregate::{Ranking, View};
use crate::compare::{Limit, LimitSide};
use crate::compare_runner::{
    CompareOutputConfig, CompareOutputs, ComparisonFormat, Criteria, compare_recordings,
};
use crate::diag::Result;
use crate::diagnose::Diagnoser;
use crate::format::html::PageSink;
use crate::format::tidy::Syntax;
use crate::merge::{Merge, TotalCollector};
use crate::output::{OutputGuard, WriteMode};
use crate::report::{HumanOptions, Query, Report, ReportFormat, ReportOptions};
use crate::session::RecordingInput;
use crate::stream::{Level, Sink};

const LEVELS: [(char, Level); 9] = [
    ('A', Level::Cpu),
    ('T', Level::Thread),
    ('P', Level::Process),
    ('M', Level::Comm),
    ('S', Level::Socket),
    ('D', Level::Die),
    ('C', Level::Core),
    ('L', Level::Cache(None)),
    ('N', Level::Node),
];

/// A line `LETTERS;ROWS;FORMULA`, and then recordings that NULs part. Several are merged, or
/// compared if there is a `v`.
///
/// Each letter stands for an option, as the functions below say: the command line's parser would
/// take most of the time.
pub fn report(bytes: &[u8]) {
    let mut parts = bytes.splitn(2, |&byte| byte == b'\n');
    let line = String::from_utf8_lossy(parts.next().unwrap_or_default());
    let recordings = parts.next().unwrap_or_default();
    let recordings: Vec<_> = recordings.split(|&byte| byte == 0).collect();

    let (letters, question) = line.split_once(';').unwrap_or((&line, ""));
    if letters.contains('v') {
        return print_error(compare(&recordings, letters, question));
    }

    let mut options = report_options(letters);
    let query = query(letters, question, options.view.level);

    if letters.contains('h') {
        let mut page = PageSink::new(options.view, None, options.diagnoser.clone());
        let replayed = replay(recordings[0], &query, &mut page);
        black_box(page.finish(replayed.err().as_ref()));
        return;
    }

    // As `--per-recording`, which goes with no other level.
    let is_per_recording = letters.contains('R') && query.level == Level::All;
    if is_per_recording {
        options.view.level = Level::Recording;
        options.view.totals = false;
        options.diagnoser = None;
    }

    let path = scratch::write("report", b"");
    let mut guard = OutputGuard::default();
    let output = guard.open("-o", &path, WriteMode::Append).unwrap();
    let mut report = Report::new(&options, output);

    print_error(match recordings[..] {
        [recording] if !is_per_recording => replay(recording, &query, &mut report),
        _ => merge(&recordings, &query, &mut report),
    });
    print_error(report.finish());

    let is_json = matches!(
        options.format,
        ReportFormat::Json | ReportFormat::Tidy(Syntax::JsonLines)
    );
    check_text(&fs::read_to_string(path).unwrap(), is_json);
}

fn replay(recording: &[u8], query: &Query, sink: &mut dyn Sink) -> Result<()> {
    let input = RecordingInput::open(&scratch::write("recording", recording))?;
    query.apply(sink, |sink| input.replay(query.level, sink))
}

fn merge(recordings: &[&[u8]], query: &Query, report: &mut Report) -> Result<()> {
    let mut totals = Vec::new();
    for (index, recording) in recordings.iter().enumerate() {
        let mut collector = TotalCollector::new(format!("rank.{index}"));
        replay(recording, query, &mut collector)?;
        totals.push(collector.finish()?);
    }

    let merge = Merge::new(totals)?;
    merge.check_level(query.level)?;
    report.print_merge(&merge)
}

/// As `compare -i`, with a limit each way on each of the measures in `limited`, which commas part.
fn compare(recordings: &[&[u8]], letters: &str, limited: &str) -> Result<()> {
    let has = |letter| letters.contains(letter);
    let write = |(index, bytes): (usize, &&[u8])| scratch::write(&format!("rank.{index}"), bytes);
    let paths: Vec<PathBuf> = recordings.iter().enumerate().map(write).collect();

    let limits = limited.split_terminator(',').flat_map(|measure| {
        [LimitSide::Above, LimitSide::Below].map(|side| Limit {
            measure: measure.to_owned(),
            side,
            percent: 1.0,
        })
    });
    let criteria = Criteria {
        view: view(letters),
        limits: limits.collect(),
        negligible_percent: if has('n') { 5.0 } else { 0.0 },
        ignore_failure: has('f'),
        regions: has('g'),
    };
    let comparison = compare_recordings(&paths, &[], &criteria)?;

    let path = scratch::write("report", b"");
    let config = CompareOutputConfig {
        format: comparison_format(letters),
        file: Some(path.clone()),
        page: has('h').then(|| scratch::write("page", b"")),
        title: None,
    };
    CompareOutputs::open(config, &mut OutputGuard::default())?.write(&comparison)?;
    check_text(&fs::read_to_string(path).unwrap(), has('l'));
    Ok(())
}

fn comparison_format(letters: &str) -> ComparisonFormat {
    let has = |letter| letters.contains(letter);
    let records = |syntax| ComparisonFormat::Records {
        syntax,
        per_run: has('e'),
    };

    if has('l') {
        records(Syntax::JsonLines)
    } else if has('c') {
        records(Syntax::Csv)
    } else if has('w') {
        ComparisonFormat::Markdown
    } else {
        ComparisonFormat::Table {
            allow_colour: false,
        }
    }
}

fn check_text(text: &str, is_json: bool) {
    assert!(!text.contains('\x1b'), "an escape reached the terminal");

    if is_json {
        for line in text.lines() {
            serde_json::from_str::<IgnoredAny>(line).expect(line);
        }
    }
}

fn query(letters: &str, question: &str, level: Level) -> Query {
    let (rows, formula) = question.split_once(';').unwrap_or((question, ""));
    let if_given = |text: &str| Vec::from_iter((!text.is_empty()).then(|| text.to_owned()));

    Query {
        rows: if_given(rows),
        formulas: if_given(formula),
        interval: letters.contains('I').then_some(Duration::from_millis(200)),
        level,
        ..Query::default()
    }
}

fn report_options(letters: &str) -> ReportOptions {
    let has = |letter| letters.contains(letter);

    let format = if has('j') {
        ReportFormat::Json
    } else if has('l') {
        ReportFormat::Tidy(Syntax::JsonLines)
    } else if has('c') {
        ReportFormat::Tidy(Syntax::Csv)
    } else if has('x') {
        ReportFormat::Separated {
            separator: ",".to_owned(),
            label_summary: true,
        }
    } else {
        ReportFormat::Human(HumanOptions {
            use_locale: false,
            allow_colour: false,
            clear_screen: false,
            run_table: true,
            subject: None,
        })
    };

    // `--diagnose` goes with no other view.
    let view = if has('d') {
        View::default()
    } else {
        view(letters)
    };

    ReportOptions {
        view,
        format,
        diagnoser: has('d').then(Diagnoser::without_command),
        summary: has('s'),
        quiet: false,
        per_run: has('e'),
        append: false,
    }
}

fn view(letters: &str) -> View {
    let has = |letter| letters.contains(letter);
    let level = LEVELS.into_iter().find(|&(letter, _)| has(letter));

    View {
        level: level.map_or(Level::All, |(_, level)| level),
        split_pmus: has('p'),
        merge_core_types: has('y'),
        show_core_threads: has('o'),
        unscaled: has('u'),
        hide_zeros: has('z'),
        metrics_only: has('m'),
        rates: has('r'),
        totals: has('t'),
        ranking: Ranking {
            key: has('k').then_some("*"),
            limit: has('k').then_some(2),
        },
    }
}
