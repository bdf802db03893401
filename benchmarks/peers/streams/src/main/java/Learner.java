import java.nio.ByteBuffer;
import java.util.Arrays;

/** The rule `tracking`, over a fixed set of experts. It is stored as its numbers, followed by the experts' names. */
final class Learner {
  private static final int ROUNDS = 0, LOSS = 1, TAU = 2, GAP = 3, CUT = 4, WIDEST = 5, ROOT = 6, REGRET = 7, SCORES = 8;

  final double[] distribution;
  private final double[] numbers;
  private final byte[] names;
  private final double logExperts;
  private double complexity;

  Learner(byte[] stored, int experts, byte[] names) {
    this.distribution = new double[experts];
    this.numbers = new double[SCORES + 2 * experts];
    this.names = names;
    this.logExperts = Math.log(experts);
    if (stored != null) {
      if (!Arrays.equals(stored, Double.BYTES * numbers.length, stored.length, names, 0, names.length)) {
        throw new IllegalArgumentException("The experts have changed");
      }
      ByteBuffer.wrap(stored).asDoubleBuffer().get(numbers);
    }
  }

  byte[] stored() {
    var buffer = ByteBuffer.allocate(Double.BYTES * numbers.length + names.length);
    buffer.asDoubleBuffer().put(numbers);
    return buffer.put(Double.BYTES * numbers.length, names).array();
  }

  void learn(double[] losses) {
    int n = distribution.length;
    double psi = softmax(), low = losses[0], high = losses[0];
    for (int i = 0; i < n; i++) {
      low = Math.min(low, losses[i]);
      high = Math.max(high, losses[i]);
    }
    if (high > low && numbers[ROOT] == numbers[WIDEST] && numbers[WIDEST] > 4 * (high - low)) {
      numbers[CUT] += Math.max(most(SCORES), 0);
      psi = numbers[TAU] = numbers[GAP] = numbers[WIDEST] = numbers[ROOT] = 0;
      Arrays.fill(numbers, SCORES, SCORES + n, 0);
    }
    double cap = numbers[WIDEST] > 0 ? 4 * numbers[WIDEST] : Double.POSITIVE_INFINITY, excess = 0, capped = 0;
    for (int i = 0; i < n; i++) {
      double loss = losses[i] - low;
      excess += distribution[i] * loss;
      capped += distribution[i] * (loss < cap ? loss : cap);
    }
    for (int i = 0; i < n; i++) {
      double loss = losses[i] - low;
      numbers[SCORES + i] += capped - (loss < cap ? loss : cap);
      numbers[SCORES + n + i] += excess - loss;
    }
    double spread = Math.min(high - low, cap);
    numbers[ROUNDS]++;
    numbers[LOSS] += low + excess;
    numbers[CUT] += excess - capped;
    numbers[WIDEST] = Math.max(numbers[WIDEST], spread);
    numbers[ROOT] = Math.sqrt(numbers[ROOT] * numbers[ROOT] + spread * spread);
    double gap = Math.max(softmax() - psi, 0), counted = numbers[REGRET] < 0 ? gap * 0.1 : gap;
    numbers[GAP] += counted;
    numbers[CUT] += gap - counted;
    numbers[REGRET] = most(SCORES + n);
    complexity = Math.log(n * (numbers[ROUNDS] + 1) * (numbers[ROUNDS] + 1)) / 2;
    numbers[TAU] = Math.max(numbers[TAU], numbers[GAP] / complexity);
    double floor = most(SCORES) - 2 * numbers[TAU] * complexity;
    for (int i = SCORES; i < SCORES + n; i++) numbers[i] = numbers[i] > floor ? numbers[i] : floor;
    softmax();
  }

  int pick(double uniform) {
    int choice = 0;
    while (choice < distribution.length - 1 && (uniform -= distribution[choice]) >= 0) choice++;
    return choice;
  }

  long nextRound() {
    return (long) numbers[ROUNDS] + 1;
  }

  double totalLoss() {
    return numbers[LOSS];
  }

  double regret() {
    return numbers[REGRET];
  }

  double bound() {
    double mostGap = numbers[ROOT] * Math.sqrt(complexity) / 2 + numbers[WIDEST];
    return mostGap + numbers[TAU] * (logExperts + 1) + 2 * numbers[CUT];
  }

  private double most(int vector) {
    double most = numbers[vector];
    for (int i = vector; i < vector + distribution.length; i++) most = Math.max(most, numbers[i]);
    return most;
  }

  /** Sets the distribution to softmax(R / tau), and returns psi(R). */
  private double softmax() {
    double top = most(SCORES), tau = numbers[TAU], total = 0;
    for (int i = 0; i < distribution.length; i++) {
      double behind = numbers[SCORES + i] - top;
      distribution[i] = tau > 0 ? Math.exp(behind / tau) : behind == 0 ? 1 : 0;
      total += distribution[i];
    }
    for (int i = 0; i < distribution.length; i++) distribution[i] /= total;
    return top + tau * Math.log(total / distribution.length);
  }
}
