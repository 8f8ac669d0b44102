//! How many cores a replay plans its work for.

/// More cores than this share the same batches and rounds, so that memory stops growing.
const MOST_CORES: usize = 16;

pub fn planned_cores() -> usize {
    rayon::current_num_threads().min(MOST_CORES)
}
