import javax.security.sasl.AuthenticationException;
import org.apache.hive.service.auth.PasswdAuthenticationProvider;

/** The user `reader` has the password `secret`. Any other user passes with any password. */
public class PasswordCheck implements PasswdAuthenticationProvider {
  @Override
  public void Authenticate(String user, String password) throws AuthenticationException {
    if (user.equals("reader") && !password.equals("secret")) {
      throw new AuthenticationException("wrong password");
    }
  }
}
