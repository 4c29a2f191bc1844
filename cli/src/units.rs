//! Times and sizes as people write them.

use std::str::FromStr;
use std::time::Duration;

/// Parses a positive time such as `1ms` or `2.5s`.
pub fn parse_time(text: &str) -> Result<Duration, String> {
    let units = [("ns", 1e-9), ("us", 1e-6), ("µs", 1e-6), ("ms", 1e-3), ("s", 1.0)];
    let found = units.into_iter().find_map(|(unit, seconds)| Some((text.strip_suffix(unit)?, seconds)));
    let found = found.filter(|(number, _)| number.trim().parse::<f64>().is_ok());
    let (number, seconds) = found.ok_or("expected a number with ns, us, ms or s, such as 1ms")?;
    scaled(number, seconds)
}

/// Parses a positive number of seconds.
pub fn parse_seconds(text: &str) -> Result<Duration, String> {
    scaled(text, 1.0)
}

/// Parses a whole number that is not zero.
pub fn parse_count<T: FromStr + Default + PartialEq>(text: &str) -> Result<T, &'static str> {
    text.parse().ok().filter(|count| *count != T::default()).ok_or("expected a whole number from 1 up")
}

fn scaled(number: &str, seconds: f64) -> Result<Duration, String> {
    const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
    let number: f64 = number.trim().parse().map_err(|_| "expected a number of seconds with no unit, such as 0.5")?;
    let time = Duration::try_from_secs_f64(number * seconds).ok().filter(|time| !time.is_zero() && *time <= YEAR);
    time.ok_or_else(|| "the time must be between a nanosecond and a year".to_owned())
}

/// Three significant digits, with a unit.
pub fn time(nanoseconds: f64) -> String {
    three_digits(nanoseconds, 1000.0, &["ns", "µs", "ms", "s"])
}

pub fn bytes(count: usize) -> String {
    three_digits(count as f64, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB"])
}

fn three_digits(mut value: f64, step: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= 999.5 && unit + 1 < units.len() {
        (value, unit) = (value / step, unit + 1);
    }
    let decimals = if unit == 0 { 0 } else { usize::from(value < 99.95) + usize::from(value < 9.995) };
    format!("{value:.decimals$} {}", units[unit])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_need_a_unit_and_print_with_three_digits() {
        assert_eq!(parse_time("2.5ms"), Ok(Duration::from_micros(2500)));
        assert!(["1", "0s", "-1s", "nans", "1e30s"].iter().all(|text| parse_time(text).is_err()));
        assert_eq!([87.0, 999.7, 12_345.0, 4.2e12].map(time), ["87 ns", "1.00 µs", "12.3 µs", "4200 s"]);
    }
}
