//! Tests of the product from outside, in one binary so that they link once.

mod support;
