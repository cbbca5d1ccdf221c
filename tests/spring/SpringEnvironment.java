import com.google.gson.Gson;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.lang.reflect.Field;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.springframework.boot.Banner;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.WebApplicationType;
import org.springframework.boot.context.properties.bind.Bindable;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.boot.support.EnvironmentPostProcessorApplicationListener;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.core.NestedExceptionUtils;

/**
 * Starts an empty Spring Boot application for each line of JSON on standard input, in the working directory, and answers
 * with the values that it binds. It opens no port.
 */
public class SpringEnvironment {
    /** `types` gives each key to bind as text, int, bool, list or map. */
    record Request(List<String> arguments, Map<String, String> variables, Map<String, String> options,
            Map<String, String> types) {}

    static class Empty {}

    public static void main(String[] args) throws Exception {
        var gson = new Gson();
        var in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        var out = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        for (String line; (line = in.readLine()) != null;) {
            Request request = gson.fromJson(line, Request.class);
            setVariables(request.variables());
            request.options().forEach(System::setProperty);
            out.println(gson.toJson(answer(request)));
            request.options().keySet().forEach(System::clearProperty);
        }
    }

    /** An `env:` import asks the JVM itself, so replacing Spring's source of variables would not do. */
    @SuppressWarnings("unchecked")
    static void setVariables(Map<String, String> variables) throws ReflectiveOperationException {
        Field field = System.getenv().getClass().getDeclaredField("m");
        field.setAccessible(true);
        var writable = (Map<String, String>) field.get(System.getenv());
        writable.clear();
        writable.putAll(variables);
    }

    static Map<String, Object> answer(Request request) {
        var application = new SpringApplication(Empty.class);
        application.setWebApplicationType(WebApplicationType.NONE);
        application.setBannerMode(Banner.Mode.OFF);
        application.setRegisterShutdownHook(false);
        application.setListeners(List.of(new EnvironmentPostProcessorApplicationListener()));
        try (ConfigurableApplicationContext context = application.run(request.arguments().toArray(String[]::new))) {
            Binder binder = Binder.get(context.getEnvironment());
            var values = new TreeMap<String, Object>();
            request.types().forEach((key, type) -> bind(binder, key, type, values));
            return Map.of("values", values);
        } catch (RuntimeException refusal) {
            return Map.of("refusal", NestedExceptionUtils.getMostSpecificCause(refusal).toString());
        }
    }

    static void bind(Binder binder, String key, String type, Map<String, Object> values) {
        switch (type) {
            case "int" -> binder.bind(key, Integer.class).ifBound(value -> values.put(key, value.toString()));
            case "bool" -> binder.bind(key, Boolean.class).ifBound(value -> values.put(key, value.toString()));
            case "list" -> binder.bind(key, Bindable.listOf(String.class))
                    .ifBound(items -> values.put(key, String.join(",", items)));
            case "map" -> binder.bind(key, Bindable.mapOf(String.class, String.class))
                    .ifBound(map -> map.forEach((name, value) -> values.put(key + "." + name, value)));
            default -> binder.bind(key, String.class).ifBound(value -> values.put(key, value));
        }
    }
}
