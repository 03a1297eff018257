//! Shows the medians of the measurements as a table and as a chart.

use crate::percentile;

#[derive(Default)]
pub struct Report {
    /// Each measurement's row, column and value, in the order in which they were taken.
    samples: Vec<(String, String, f64)>,
}

impl Report {
    pub fn add(&mut self, row: String, column: &str, value: f64) {
        self.samples.push((row, column.into(), value));
    }

    fn rows(&self) -> Vec<&str> {
        let mut rows = Vec::new();
        for (row, ..) in &self.samples {
            if !rows.contains(&row.as_str()) {
                rows.push(row);
            }
        }
        rows
    }

    /// Returns whether any figure is of the case that this row's first word names.
    pub fn has_case_of(&self, row: &str) -> bool {
        let case = |row: &str| row.split([' ', ':']).next().map(String::from);
        self.samples
            .iter()
            .any(|sample| case(&sample.0) == case(row))
    }

    pub fn median(&self, row: &str, column: &str) -> Option<f64> {
        let cell = self
            .samples
            .iter()
            .filter(|sample| sample.0 == row && sample.1 == column);
        let values: Vec<_> = cell.map(|sample| sample.2).collect();
        (!values.is_empty()).then(|| percentile(values, 50))
    }

    /// Returns the first controller's figure, divided by the second's.
    fn ratio(&self, row: &str, controllers: &[&str]) -> Option<f64> {
        let ratio =
            self.median(row, controllers.first()?)? / self.median(row, controllers.get(1)?)?;
        ratio.is_finite().then_some(ratio)
    }

    pub fn table(&self, controllers: &[&str]) -> String {
        let columns = || controllers.iter().copied().chain(["floor"]);
        let line = |title: &str, cells: Vec<String>| {
            let cells: String = cells.iter().map(|cell| format!("{cell:>12}")).collect();
            format!("{title:58}{}\n", cells.trim_end())
        };
        let header = columns()
            .chain((controllers.len() > 1).then_some("ratio"))
            .map(String::from);
        let body = self.rows().into_iter().map(|row| {
            let values = columns()
                .map(|column| self.median(row, column))
                .chain([self.ratio(row, controllers)]);
            line(
                row,
                values
                    .map(|value| value.map_or_else(String::new, |value| format!("{value:.3}")))
                    .collect(),
            )
        });
        std::iter::once(line("", header.collect()))
            .chain(body)
            .collect()
    }

    /// Returns an SVG chart that has one bar for each ratio.
    pub fn chart(&self, controllers: &[&str]) -> String {
        const LEFT: f64 = 240.0;
        const WHOLE: f64 = 360.0;
        const PITCH: usize = 24;
        let bars: Vec<_> = self
            .rows()
            .into_iter()
            .filter_map(|row| Some((row, self.ratio(row, controllers)?)))
            .collect();
        let width = LEFT + WHOLE * 1.25 + 60.0;
        let height = (bars.len() + 2) * PITCH;
        let title = controllers
            .iter()
            .take(2)
            .copied()
            .collect::<Vec<_>>()
            .join(" as a share of ");
        let mut svg = format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif" font-size="13">
<rect width="100%" height="100%" fill="white"/>
<text x="{LEFT}" y="{PITCH}" font-weight="bold">{}; shorter is better</text>
"#,
            title.replace('&', "&amp;").replace('<', "&lt;")
        );
        for (position, (row, ratio)) in bars.into_iter().enumerate() {
            let name = row.split(',').next().unwrap_or(row);
            let length = (ratio.min(1.25) * WHOLE).round();
            svg += &format!(
                r##"<g transform="translate({LEFT} {})"><text x="-8" y="13" text-anchor="end">{name}</text><rect width="{WHOLE}" height="17" fill="#e4e7eb"/><rect width="{length}" height="17" fill="#2a6fbb"/><text x="{}" y="13">{:.1}%</text></g>
"##,
                (position + 1) * PITCH + PITCH / 2,
                length + 6.0,
                ratio * 100.0
            );
        }
        svg + "</svg>\n"
    }
}
