//! The name of a dimension read as arithmetic on other names, such as `2*b` or `past + length - 1`.

use std::collections::BTreeMap;

/// A sum of terms, each a number times some names.
pub(super) struct Formula<'a>(Vec<(i128, Vec<&'a str>)>);

impl<'a> Formula<'a> {
    /// Any other text is one name. A minus sign needs spaces round it, because names such as `batch-size` are in use.
    pub fn parse(text: &'a str) -> Self {
        Self::terms(text).map_or_else(|| Self(vec![(1, vec![text])]), Self)
    }

    fn terms(text: &'a str) -> Option<Vec<(i128, Vec<&'a str>)>> {
        const LONGEST: usize = 256;
        if text.len() > LONGEST {
            return None;
        }
        let mut terms = Vec::new();
        for (position, term) in text.split('+').flat_map(|added| added.split(" - ").enumerate()) {
            let (mut number, mut names) = (if position == 0 { 1_i128 } else { -1 }, Vec::new());
            for factor in term.split('*').map(str::trim) {
                match factor.parse() {
                    Ok(factor) => number = number.checked_mul(factor)?,
                    Err(_) if !factor.is_empty() && factor.chars().all(|c| c.is_alphanumeric() || c == '_') => {
                        names.push(factor);
                    }
                    Err(_) => return None,
                }
            }
            terms.push((number, names));
        }
        // A bare number is a name that an exporter has made up.
        terms.iter().any(|(_, names)| !names.is_empty()).then_some(terms)
    }

    pub fn names(&self) -> impl Iterator<Item = &'a str> {
        self.0.iter().flat_map(|(_, names)| names).copied()
    }

    fn evaluate(&self, value_of: impl Fn(&str) -> Option<usize>) -> Option<i128> {
        self.0.iter().try_fold(0_i128, |sum, (number, names)| {
            let term = names.iter().try_fold(*number, |product, name| product.checked_mul(value_of(name)? as i128));
            sum.checked_add(term?)
        })
    }

    /// `None` if a name is not known, or the result is no length.
    pub fn value(&self, known: &BTreeMap<String, usize>) -> Option<usize> {
        self.evaluate(|name| known.get(name).copied())?.try_into().ok()
    }

    /// If just one name is not known, and it occurs once, the value of it that makes the formula `len`.
    pub fn solve(&self, len: usize, known: &BTreeMap<String, usize>) -> Option<(&'a str, usize)> {
        let [unknown] = self.names().filter(|&name| !known.contains_key(name)).collect::<Vec<_>>()[..] else {
            return None;
        };
        let at = |guess| self.evaluate(|name| Some(known.get(name).copied().unwrap_or(guess)));
        let (rest, slope) = ((len as i128).checked_sub(at(0)?)?, at(1)?.checked_sub(at(0)?)?);
        if rest.checked_rem(slope)? != 0 {
            return None;
        }
        Some((unknown, usize::try_from(rest / slope).ok()?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formulas_are_evaluated_and_solved_and_other_text_is_a_name() {
        let known = BTreeMap::from([("a".to_owned(), 3), ("batch-size".to_owned(), 8)]);
        let values = ["2*a + 1", "a*a - a - 1", "batch-size", "a - 4", "b", "7"];
        assert_eq!(
            values.map(|text| Formula::parse(text).value(&known)),
            [Some(7), Some(5), Some(8), None, None, None]
        );
        let solutions = ["2*b + a", "a*b + 2", "3*b", "b*b", "b + c", "0*b"];
        let expected = [Some(("b", 4)), Some(("b", 3)), None, None, None, None];
        assert_eq!(solutions.map(|text| Formula::parse(text).solve(11, &known)), expected);
    }
}
