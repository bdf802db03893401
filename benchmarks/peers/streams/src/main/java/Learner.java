import java.nio.ByteBuffer;
import java.util.Arrays;

/** AdaHedge over a fixed set of experts. It is stored as its numbers, followed by the experts' names. */
final class Learner {
  private static final int ROUNDS = 0, LOSS = 1, TAU = 2, GAP = 3, SQUARES = 4, SPREAD = 5, REGRETS = 6;

  final double[] distribution;
  private final double[] numbers;
  private final byte[] names;
  private final double logExperts;

  Learner(byte[] stored, int experts, byte[] names) {
    this.distribution = new double[experts];
    this.numbers = new double[REGRETS + experts];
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
    double psi = softmax(), low = losses[0], high = losses[0], excess = 0;
    for (int i = 0; i < distribution.length; i++) {
      low = Math.min(low, losses[i]);
      high = Math.max(high, losses[i]);
    }
    for (int i = 0; i < distribution.length; i++) excess += distribution[i] * (losses[i] - low);
    for (int i = 0; i < distribution.length; i++) numbers[REGRETS + i] += excess - (losses[i] - low);
    numbers[ROUNDS]++;
    numbers[LOSS] += low + excess;
    numbers[SQUARES] += (high - low) * (high - low);
    numbers[SPREAD] = Math.max(numbers[SPREAD], high - low);
    numbers[GAP] += softmax() - psi;
    if (numbers[GAP] / logExperts > numbers[TAU]) {
      numbers[TAU] = numbers[GAP] / logExperts;
      softmax();
    }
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
    double most = numbers[REGRETS];
    for (int i = REGRETS; i < numbers.length; i++) most = Math.max(most, numbers[i]);
    return most;
  }

  double bound() {
    return Math.sqrt(numbers[SQUARES] * logExperts) + numbers[SPREAD] * (4.0 / 3 * logExperts + 2);
  }

  /** Sets the distribution to softmax(R / tau), and returns psi(R). */
  private double softmax() {
    double top = regret(), tau = numbers[TAU], total = 0;
    for (int i = 0; i < distribution.length; i++) {
      double behind = numbers[REGRETS + i] - top;
      distribution[i] = tau > 0 ? Math.exp(behind / tau) : behind == 0 ? 1 : 0;
      total += distribution[i];
    }
    for (int i = 0; i < distribution.length; i++) distribution[i] /= total;
    return top + tau * Math.log(total / distribution.length);
  }
}
