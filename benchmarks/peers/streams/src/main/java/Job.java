import java.util.Map;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.CloseOptions;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.state.KeyValueBytesStoreSupplier;
import org.apache.kafka.streams.state.Stores;

/** regretd's main job on Kafka Streams, exactly once. Arguments: BROKERS NAME INPUT_TOPIC COMMIT_MS STORE CACHED. */
public final class Job {
  static final String STORE = "learners";

  public static void main(String[] arguments) {
    String brokers = arguments[0], name = arguments[1], input = arguments[2], commitMs = arguments[3];
    var text = Serdes.String();
    var bytes = Serdes.ByteArray();
    var store = Stores.keyValueStoreBuilder(supplier(arguments[4]), text, bytes);
    var topology = new Topology()
        .addSource("events", text.deserializer(), bytes.deserializer(), input)
        .addProcessor("decide", Decider::new, "events")
        .addStateStore(Boolean.parseBoolean(arguments[5]) ? store.withCachingEnabled() : store, "decide")
        .addSink("decisions", name + "-decisions", text.serializer(), bytes.serializer(), "decide");

    var settings = new Properties();
    settings.putAll(Map.of("bootstrap.servers", brokers, "application.id", name, "state.dir", "state"));
    settings.putAll(Map.of(
        "processing.guarantee", "exactly_once_v2",
        "commit.interval.ms", commitMs,
        "poll.ms", commitMs, // A commit that falls due during a poll waits for its end.
        "statestore.cache.max.bytes", "500000000",
        "producer.batch.size", "262144",
        "producer.retry.backoff.ms", "2",
        "restore.consumer.max.poll.records", "20000"));

    var streams = new KafkaStreams(topology, settings);
    var leave = CloseOptions.groupMembershipOperation(CloseOptions.GroupMembershipOperation.LEAVE_GROUP);
    Runtime.getRuntime().addShutdownHook(new Thread(() -> streams.close(leave)));
    streams.start();
  }

  private static KeyValueBytesStoreSupplier supplier(String kind) {
    return switch (kind) {
      case "rocksdb" -> Stores.persistentKeyValueStore(STORE);
      case "tree" -> Stores.inMemoryKeyValueStore(STORE);
      case "hash" -> Stores.lruMap(STORE, 500_000); // More than any partition holds, so nothing is evicted.
      default -> throw new IllegalArgumentException("No such store: " + kind);
    };
  }
}
