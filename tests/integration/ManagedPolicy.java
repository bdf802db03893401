import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** The limits of two managed services. A topic's name says whose apply. */
public class ManagedPolicy implements CreateTopicPolicy {
    private static final long MIB = 1 << 20;

    @Override
    public void validate(RequestMetadata request) {
        request.configs().forEach((name, value) -> {
            boolean serverless = request.topic().startsWith("serverless");
            boolean allowed = switch (name) {
                case "max.message.bytes" -> Long.parseLong(value) <= 8 * MIB;
                case "segment.bytes" -> !serverless && Long.parseLong(value) >= 50 * MIB;
                case "segment.ms" -> !serverless && Long.parseLong(value) >= 4 * 3_600_000;
                default -> !request.topic().startsWith("forbidden");
            };
            if (!allowed) {
                throw new PolicyViolationException(name + " may not be " + value);
            }
        });
    }

    @Override
    public void configure(Map<String, ?> settings) {}

    @Override
    public void close() {}
}
