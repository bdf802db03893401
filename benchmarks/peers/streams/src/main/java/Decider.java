import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.StreamReadFeature;
import com.fasterxml.jackson.core.StreamWriteFeature;
import com.fasterxml.jackson.core.util.ByteArrayBuilder;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;

/** Turns each event of listed or named losses into a decision, through Jackson's streaming API and reused buffers. */
final class Decider extends ContextualProcessor<String, byte[], String, byte[]> {
  private static final JsonFactory JSON = JsonFactory.builder()
      .enable(StreamReadFeature.USE_FAST_DOUBLE_PARSER)
      .enable(StreamWriteFeature.USE_FAST_DOUBLE_WRITER)
      .build();

  private final SplittableRandom random = new SplittableRandom(0);
  private final double[] losses = new double[100_000];
  private final List<String> names = new ArrayList<>();
  private final ByteArrayBuilder output = new ByteArrayBuilder(1 << 16);
  private KeyValueStore<String, byte[]> store;
  private String id;

  @Override
  public void init(ProcessorContext<String, byte[]> context) {
    super.init(context);
    store = context.getStateStore(Job.STORE);
  }

  @Override
  public void process(Record<String, byte[]> event) {
    try {
      int experts = readLosses(event.value());
      byte[] joinedNames = String.join("\0", names).getBytes(StandardCharsets.UTF_8);
      var learner = new Learner(store.get(event.key()), experts, joinedNames);
      learner.learn(losses);
      store.put(event.key(), learner.stored());
      context().forward(event.withValue(decision(event.key(), learner)));
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  /** Fills `losses` and, if they are named, `names`, and sets `id`. Returns the number of experts. */
  private int readLosses(byte[] event) throws IOException {
    int experts = 0;
    names.clear();
    id = null;
    try (JsonParser json = JSON.createParser(event)) {
      json.nextToken();
      for (String field; (field = json.nextFieldName()) != null; ) {
        json.nextToken();
        if (!field.equals("losses")) {
          if (field.equals("id")) id = json.getText();
          json.skipChildren();
          continue;
        }
        for (JsonToken token; !(token = json.nextToken()).isStructEnd(); ) {
          if (token == JsonToken.FIELD_NAME) names.add(json.currentName());
          else losses[experts++] = json.getDoubleValue();
        }
      }
    }
    return experts;
  }

  private byte[] decision(String key, Learner learner) throws IOException {
    var origin = context().recordMetadata().orElseThrow();
    int choice = learner.pick(random.nextDouble());
    output.reset();
    try (JsonGenerator json = JSON.createGenerator(output)) {
      json.writeStartObject();
      json.writeStringField("key", key);
      if (id != null) json.writeStringField("id", id);
      json.writeStringField("event", "losses");
      json.writeStringField("rule", "tracking");
      json.writeNumberField("round", learner.nextRound());
      if (names.isEmpty()) json.writeNumberField("choice", choice);
      else json.writeStringField("choice", names.get(choice));
      json.writeNumberField("probability", learner.distribution[choice]);
      json.writeFieldName("distribution");
      writeDistribution(json, learner.distribution);
      json.writeNumberField("total_loss", learner.totalLoss());
      json.writeNumberField("regret", learner.regret());
      json.writeNumberField("bound", learner.bound());
      json.writeNumberField("partition", origin.partition());
      json.writeNumberField("offset", origin.offset());
      json.writeEndObject();
    }
    return output.toByteArray();
  }

  private void writeDistribution(JsonGenerator json, double[] distribution) throws IOException {
    if (names.isEmpty()) {
      json.writeArray(distribution, 0, distribution.length);
      return;
    }
    json.writeStartObject();
    for (int i = 0; i < distribution.length; i++) json.writeNumberField(names.get(i), distribution[i]);
    json.writeEndObject();
  }
}
