// Which control suits the model's scale.

const FEW_RATINGS = 100; // from here on, the range seen is taken for the whole scale
const MOST_STARS = 10, MOST_HALVED = 5, MOST_BUTTONS = 5;

/**
 * `style` is "stars", "buttons" or "slider", and `values` are those with a button of their own.
 * A star is always worth one point, so an odd rating never changes their number.
 */
export function scaleOf({ scale, scale_declared: declared, ratings, step }) {
  let [low, high] = scale ?? [1, 5];
  // After a single 4, the range seen is "4 to 4".
  if (!declared && (ratings < FEW_RATINGS || low === high) && low >= 1 && high <= 5) [low, high] = [1, 5];
  const between = (size) => Array.from({ length: Math.floor(high / size) + 1 }, (_, k) => k * size);
  const common = { low, high, declared };
  if ([0, 0.5, 1].includes(low) && high >= 3 && high <= MOST_STARS) {
    const halves = high <= MOST_HALVED && (step === 0.5 || low === 0.5);
    const values = between(halves ? 0.5 : 1).filter((value) => value >= low);
    return { ...common, style: "stars", values, halves, complete: step === 1 || (halves && step === 0.5) };
  }
  if (step === 1 && Number.isInteger(low) && high - low < MOST_BUTTONS) {
    const values = Array.from({ length: high - low + 1 }, (_, k) => low + k);
    return { ...common, style: "buttons", values, complete: true };
  }
  const fine = 10 ** (Math.round(Math.log10(high - low || 1)) - 2); // about a hundred steps
  return { ...common, style: "slider", values: [], step: step ?? fine, complete: false };
}
