//! The charts of `compare -L`: each measure against the first parameter, with a line for each
//! command and each value of the other parameters.

use super::document::{COLOURS, escaped, keep_first, write_legend};
use super::plot::{Plot, USUAL_HEIGHT};
use crate::compare::{ComparedMeasure, Comparison, Contender, letter};
use crate::format::number::{DisplayUnit, quantity};
use crate::format::{Text, group_by_key};

const MAX_CHARTS: usize = 24;
/// Positive values that span more than this factor are placed by their logarithm.
const MAX_LINEAR_RATIO: f64 = 30.0;
/// The share of the axis that stays free at each end.
const MARGIN: f64 = 0.05;
/// The share of the axis that one character of a label takes.
const CHARACTER_WIDTH: f64 = 0.015;
const MAX_LABEL_LENGTH: usize = 12;

/// The horizontal axis, which runs from 0 to 1.
struct ParameterAxis<'c> {
    name: &'c str,
    /// Each distinct value with its position, from left to right.
    values: Vec<(&'c str, f64)>,
    is_logarithmic: bool,
}

impl<'c> ParameterAxis<'c> {
    /// Numbers are placed by their size, and anything else evenly in the order given.
    fn new(name: &'c str, contenders: &'c [Contender]) -> Self {
        let all = contenders.iter().filter_map(|any| any.parameter(name));
        let distinct: Vec<&str> = group_by_key(all, |value| *value)
            .iter()
            .map(|same| same[0])
            .collect();

        let number = |value: &&str| {
            value
                .trim()
                .parse::<f64>()
                .ok()
                .filter(|number| number.is_finite())
        };
        let numbers: Option<Vec<f64>> = distinct.iter().map(number).collect();
        let is_logarithmic = numbers.as_deref().is_some_and(|numbers| {
            let (low, high) = ends(numbers);
            low > 0.0 && high / low > MAX_LINEAR_RATIO
        });
        let places: Vec<f64> = match numbers {
            Some(numbers) if is_logarithmic => numbers.into_iter().map(f64::ln).collect(),
            Some(numbers) => numbers,
            None => (0..distinct.len()).map(|index| index as f64).collect(),
        };

        let (low, high) = ends(&places);
        let position = |place: f64| match (place - low) / (high - low) {
            share if share.is_finite() => MARGIN + (1.0 - 2.0 * MARGIN) * share,
            _ => 0.5,
        };
        let mut values: Vec<_> = distinct
            .into_iter()
            .zip(places.into_iter().map(position))
            .collect();
        values.sort_by(|a, b| a.1.total_cmp(&b.1));

        Self {
            name,
            values,
            is_logarithmic,
        }
    }

    fn position(&self, contender: &Contender) -> f64 {
        let own = contender.parameter(self.name);
        let found = self.values.iter().find(|(value, _)| Some(*value) == own);
        found.map_or(0.0, |(_, position)| *position)
    }

    /// Writes a tick for each value, with its label if there is room.
    fn write_ticks(&self, plot: &Plot, out: &mut Text) {
        let mut free_from = f64::NEG_INFINITY;

        for &(value, position) in &self.values {
            let mut label: String = value.chars().take(MAX_LABEL_LENGTH).collect();
            if label.len() < value.len() {
                label.push('…');
            }

            let half_width = CHARACTER_WIDTH * (label.chars().count() + 1) as f64 / 2.0;
            if position - half_width < free_from {
                plot.write_tick(position, &[], out);
            } else {
                plot.write_tick(position, &[escaped(&label)], out);
                free_from = position + half_width;
            }
        }
    }
}

/// The least and the greatest of `numbers`.
fn ends(numbers: &[f64]) -> (f64, f64) {
    let low = numbers.iter().copied().fold(f64::INFINITY, f64::min);
    (low, numbers.iter().copied().fold(low, f64::max))
}

/// Writes the section, if the comparison has a parameter.
pub fn write_section(comparison: &Comparison, out: &mut Text) {
    let Some(&name) = comparison.parameter_names().first() else {
        return;
    };
    let contenders = &comparison.contenders;
    let axis = ParameterAxis::new(name, contenders);

    // A baseline has no parameters, and so no place on the axis.
    let swept = (0..contenders.len()).filter(|&index| !contenders[index].parameters.is_empty());
    let mut lines = group_by_key(swept, |&index| {
        (
            contenders[index].template,
            &contenders[index].parameters[1..],
        )
    });
    for line in &mut lines {
        line.sort_by(|&a, &b| {
            axis.position(&contenders[a])
                .total_cmp(&axis.position(&contenders[b]))
        });
    }

    writeln!(out, "<h2>By {}</h2>", escaped(name));
    out.push("<p>Each dot is a mean, and its bar spans a standard deviation to each side.</p>\n");
    let mut measures: Vec<&ComparedMeasure> = comparison.main_measures().collect();
    keep_first(&mut measures, MAX_CHARTS, "measures", out);
    keep_first(&mut lines, COLOURS, "lines", out);

    out.push("<div class=grid>\n");
    for row in measures {
        write_chart(contenders, row, &axis, &lines, out);
    }
    out.push("</div>\n");
}

/// Each of `lines` holds the indexes of its contenders.
fn write_chart(
    contenders: &[Contender],
    row: &ComparedMeasure,
    axis: &ParameterAxis,
    lines: &[Vec<usize>],
    out: &mut Text,
) {
    let mut extremes = vec![0.0];
    for &contender in lines.iter().flatten() {
        let moments = row.summary(contender).moments;
        extremes.extend([moments.mean(), moments.mean() + moments.deviation()]);
    }
    let (low, high) = ends(&extremes);
    let top = if high > low {
        high + 0.05 * (high - low)
    } else {
        1.0
    };

    let unit = DisplayUnit::fitting(high.max(-low), &row.measure.unit);
    let scale = if axis.is_logarithmic {
        ", on a logarithmic axis"
    } else {
        ""
    };
    let caption = escaped(format!("{} by {}{scale}", unit.suffix, axis.name).trim());
    let title = escaped(&row.measure.title());
    write!(out, "<figure><figcaption>{title} <small>{caption}");
    out.push_if(
        row.summaries().any(|summary| summary.is_partial),
        " · hollow: partial",
    );
    out.push("</small></figcaption>");

    let plot = Plot::begin(1.0, low..top, USUAL_HEIGHT, 1, out);
    plot.write_value_axis(&unit, out);
    axis.write_ticks(&plot, out);

    for (colour, line) in lines.iter().enumerate() {
        let mut points = Vec::new();
        write!(out, "<g class=c{colour}>");
        for &index in line {
            let summary = row.summary(index);
            let Some(mean) = summary.mean() else {
                continue;
            };
            let (x, y) = (plot.x(axis.position(&contenders[index])), plot.y(mean));
            points.push(format!("{x:.1},{y:.1}"));

            let deviation = summary.moments.deviation();
            let (from, to) = (plot.y(mean - deviation), plot.y(mean + deviation));
            write!(out, "<path class=bar d='M{x:.1} {from:.1}V{to:.1}'/>");

            let class = if summary.is_partial { "line" } else { "area" };
            let value = quantity(mean, &row.measure.unit);
            let tooltip = escaped(&format!(
                "{}, {}: {value}",
                letter(index),
                contenders[index].name
            ));
            write!(
                out,
                "<circle class={class} r=3.2 cx={x:.1} cy={y:.1}><title>{tooltip}</title></circle>"
            );
        }
        write!(
            out,
            "<polyline class=line pointer-events=none points='{}'/></g>",
            points.join(" ")
        );
    }
    out.push("</svg>");

    if lines.len() > 1 {
        write_legend(
            lines.iter().map(|line| line_label(&contenders[line[0]])),
            out,
        );
    }
    out.push("</figure>\n");
}

/// Names a line by its first point: that command, and the values of the other parameters.
fn line_label(first: &Contender) -> String {
    let mut label = format!("{}, …", first.name);
    for (name, value) in &first.parameters[1..] {
        label += &format!(" {name}={value}");
    }
    escaped(&label)
}
